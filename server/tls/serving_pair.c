#include "server/tls/serving_pair.h"

#include "cache/files/pem.h"

#include <stdlib.h>

static void serving_pair_free(void *value)
{
    struct serving_pair *pair = value;
    if (pair->credentials)
        gnutls_certificate_free_credentials(pair->credentials);
    free(pair);
}

static void *serving_pair_parse(const struct span *texts, struct problem *problem)
{
    struct expiry expiry;
    if (!pem_check_certificates(texts[0], &expiry, problem))
        return NULL;
    if (!pem_check_key(texts[0], texts[1], problem))
        return NULL;
    struct serving_pair *pair = calloc(1, sizeof *pair);
    if (!pair) {
        problem_no_memory(problem);
        return NULL;
    }
    pair->expires = expiry.earliest;

    const gnutls_datum_t certificates = {(unsigned char *)texts[0].data, (unsigned)texts[0].size};
    const gnutls_datum_t key = {(unsigned char *)texts[1].data, (unsigned)texts[1].size};
    int error = gnutls_certificate_allocate_credentials(&pair->credentials);
    if (error < 0)
        goto fail;
    error = gnutls_certificate_set_x509_key_mem(pair->credentials, &certificates, &key, GNUTLS_X509_FMT_PEM);
    if (error < 0)
        goto fail;
    return pair;
fail:
    problem_set(problem, "%s", gnutls_strerror(error));
    serving_pair_free(pair);
    return NULL;
}

const struct setting_type serving_pair_type = {
    .kind = "tls",
    .parse = serving_pair_parse,
    .free = serving_pair_free,
};
