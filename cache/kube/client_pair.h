/* A client certificate and key, parsed only for the handshake. Left to libcurl, they would stay in memory
 * with the connection, and be a tenth of what a cluster costs. */
#pragma once

#include "cache/kube/endpoint.h"

/* The endpoint has a checked pair, and must outlive the handle. */
MUST_CHECK bool client_pair_offer(CURL *easy, const struct endpoint *endpoint);

/* Call during a transfer, once its handshake is over. */
void client_pair_forget(CURL *easy);
