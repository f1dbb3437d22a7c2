/* Fetches one tenant's kubeconfig Secret whenever its metadata shows a change, for a preset that watches only
 * metadata. A tenant has one request at a time, so its answers come in order, and it can't crowd out the
 * others. Event loop only. */
#pragma once

#include "cache/kube/api_fetcher.h"
#include "cache/sources/tenant_secret.h"

/* One for all the tenants of a discovery. */
struct kubeconfig_fetch_options {
    struct api_fetcher *fetcher;
    const struct preset *preset;
    const char *key;
    /* It may take the kubeconfig and the fault. */
    void (*on_fetched)(void *tenant, struct tenant_secret *secret);
    /* Another attempt follows. status is the API server's, or zero. */
    void (*on_failed)(void *tenant, long status, const struct problem *problem);
};

/* Its owner sets the first three fields, which are borrowed, and zeroes the rest. */
struct kubeconfig_fetch {
    const struct kubeconfig_fetch_options *options;
    const char *tenant_name;
    void *tenant;

    struct api_fetch *request; /* NULL where there is nothing to fetch */
    struct fingerprint uid;
    struct fingerprint seen_version; /* in the latest metadata */
    struct fingerprint fetched_version;
    bool changed_since_request;
    unsigned failures;
    int64_t no_request_before;
    int64_t no_hurry_before;
};

/* NULL when memory has run out. */
MUST_CHECK struct api_fetcher *kubeconfig_fetcher_create(struct transfers *transfers);

/* Fetches the Secret, unless this version has been fetched already and again is false. False when memory has
 * run out. */
MUST_CHECK bool kubeconfig_fetch_update(struct kubeconfig_fetch *fetch, const struct tenant_secret *metadata,
                                        bool again);

/* A review is held. Goes ahead of the queue and of any backoff, but at most once a second. */
void kubeconfig_fetch_hurry(struct kubeconfig_fetch *fetch);

/* Forgets the Secret. No answer about it will be passed on. */
void kubeconfig_fetch_reset(struct kubeconfig_fetch *fetch);
