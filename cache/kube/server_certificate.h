/* Verifies a server's certificate as kubectl does, and says in plain words why one was refused.
 * Any thread may call these. */
#pragma once

#include "auth/base/problem.h"

#include <openssl/ssl.h>

/* Call on a client's context before its handshake. OpenSSL still makes all of its own checks. */
void server_certificate_use_go_rules(SSL_CTX *context);

/* result is one of OpenSSL's X509_V_ codes. has_ca is false where the system's roots were used.
 * Returns false. */
bool server_certificate_problem(long result, bool has_ca, struct problem *problem);

/* Whether the result means that the chain is good but is for another host. */
bool server_certificate_has_wrong_host(long result);

/* Whether the result means that no trusted CA signed the chain. */
bool server_certificate_has_wrong_ca(long result);
