#include "server/tls/serving_pair.h"

#include "cache/files/pem.h"
#include "server/tls/datum.h"

#include <stdlib.h>

static void free_pair(void *value)
{
    struct serving_pair *pair = value;
    if (pair && pair->credentials)
        gnutls_certificate_free_credentials(pair->credentials);
    free(pair);
}

static void *parse_pair(const struct span *texts, struct problem *problem)
{
    struct expiry expiry;
    if (!pem_check_certificates(texts[0], &expiry, problem) || !pem_check_key(texts[0], texts[1], problem))
        return NULL;
    gnutls_datum_t certificates = datum_of(texts[0]);
    gnutls_datum_t key = datum_of(texts[1]);
    struct serving_pair *pair = calloc(1, sizeof *pair);
    int error = pair ? gnutls_certificate_allocate_credentials(&pair->credentials) : GNUTLS_E_MEMORY_ERROR;
    if (error >= 0)
        error =
            gnutls_certificate_set_x509_key_mem(pair->credentials, &certificates, &key, GNUTLS_X509_FMT_PEM);
    if (error < 0) {
        problem_set(problem, "%s", gnutls_strerror(error));
        free_pair(pair);
        return NULL;
    }
    pair->expires = expiry.earliest;
    return pair;
}

const struct setting_type serving_pair_type = {"tls", parse_pair, free_pair};
