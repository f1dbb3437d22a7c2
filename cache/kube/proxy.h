/* Chooses the proxy for a server as kubectl does. libcurl's own rules differ: it reads ALL_PROXY, prefers the
 * lower-case variables, knows no ports in NO_PROXY, and would match tls-server-name in place of the host.
 * Any thread may call these. */
#pragma once

#include "auth/base/problem.h"
#include "cache/kube/url.h"

/* Appends to out the proxy's URL in the form that libcurl needs, or nothing for a direct connection.
 * proxy_url is the kubeconfig's. Where it is empty, HTTPS_PROXY and NO_PROXY decide. */
MUST_CHECK bool proxy_choose(const struct buffer *proxy_url, const struct url *server, struct buffer *out,
                             struct problem *problem);
