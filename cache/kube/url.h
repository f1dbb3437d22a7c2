/* URLs and the hosts in them. libcurl does the parsing. Any thread may call these. */
#pragma once

#include "auth/base/buffer.h"

/* The parts that bootgate uses, each ending with NUL. */
struct url {
    char *scheme;
    char *host; /* an IPv6 address has its brackets */
    char *port; /* the scheme's default where none is given; NULL if libcurl knows of none */
    char *path;
    char *user; /* NULL if absent, as is the password; both stay percent-encoded */
    char *password;
};

/* flags are libcurl's CURLU_* bits. False where the URL is malformed, or has a query or fragment that we
 * would drop. Free the parts, whatever the result. */
MUST_CHECK bool url_split(const struct buffer *text, unsigned flags, struct url *out);
void url_free(struct url *url);

/* Appends text, percent-encoded. */
void url_append_escaped(struct buffer *url, struct span text);

/* An IPv6 address needs brackets before a port or in a URL. Any other host is returned as it is. */
struct host_text {
    char text[260];
};
struct host_text host_with_brackets(struct span host);
struct span host_without_brackets(struct span host);

/* Whether it is localhost, or an address in 127.0.0.0/8, or ::1 with or without brackets. */
bool host_is_loopback(struct span host);
