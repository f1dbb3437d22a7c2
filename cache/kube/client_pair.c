#include "cache/kube/client_pair.h"

#include "cache/files/pem.h"

#include <openssl/ssl.h>

static int on_certificate_wanted(SSL *tls, void *context)
{
    const struct endpoint *endpoint = context;
    struct problem problem; /* only memory can fail now, and libcurl reports the failed handshake */
    STACK_OF(X509) *chain = pem_read_certificates(buffer_span(&endpoint->certificate), &problem);
    X509 *leaf = sk_X509_shift(chain);
    EVP_PKEY *key = pem_read_key(buffer_span(&endpoint->key), &problem);
    bool ok = leaf && key && SSL_use_cert_and_key(tls, leaf, key, chain, 1) == 1;
    EVP_PKEY_free(key);
    X509_free(leaf);
    sk_X509_pop_free(chain, X509_free);
    return ok;
}

static CURLcode on_tls_context(CURL *easy, void *tls_context, void *endpoint)
{
    (void)easy;
    SSL_CTX_set_cert_cb(tls_context, on_certificate_wanted, endpoint);
    return CURLE_OK;
}

bool client_pair_offer(CURL *easy, const struct endpoint *endpoint)
{
    return !curl_easy_setopt(easy, CURLOPT_SSL_CTX_FUNCTION, on_tls_context) &&
           !curl_easy_setopt(easy, CURLOPT_SSL_CTX_DATA, endpoint);
}

void client_pair_forget(CURL *easy)
{
    struct curl_tlssessioninfo *session = NULL;
    if (curl_easy_getinfo(easy, CURLINFO_TLS_SSL_PTR, &session) == CURLE_OK &&
        session->backend == CURLSSLBACKEND_OPENSSL && session->internals)
        SSL_certs_clear(session->internals);
}
