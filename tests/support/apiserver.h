/* A scripted API server on loopback, for one client at a time. It works only while the rig runs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct apiserver {
    const char *pages[2]; /* the second is for any request with a continue token */
    int refusal;          /* a status to give instead, or zero */
    int list_refusal;     /* the same, for lists and probes alone */
    const char *replay;   /* events that each watch starts with, or NULL */
    /* If set, the page for a list of one name, which comes on a connection of its own. */
    const char *fetched;
    unsigned fetches;
    bool stalled; /* requests wait, unread */
    unsigned lists;
    unsigned watches;
    unsigned probes; /* each is answered with the version 100 + probes */
    bool watching;
    int64_t watch_due; /* when the open watch asked to be ended */
    char last_request[4096];
};
extern struct apiserver apiserver;

/* Its URL; and that of another port of ours, which refuses every connection. */
const char *apiserver_url(void);
const char *dead_url(void);

void apiserver_serve(void);
void apiserver_send(const char *events); /* into the open watch */
void apiserver_end_watch(void);
void apiserver_hang_up(void);

/* items is JSON values with commas between. */
const char *page_of(const char *items, const char *next);
const char *event_of(const char *type, const char *object);
const char *kubeconfig_for(const char *server, const char *token);
