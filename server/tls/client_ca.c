#include "server/tls/client_ca.h"

#include "cache/files/pem.h"
#include "server/tls/datum.h"

#include <gnutls/x509.h>
#include <stdlib.h>

enum {
    LONGEST_CHAIN = 8
};

struct client_ca {
    gnutls_x509_trust_list_t authorities;
    struct instant expires;
};

static void free_ca(void *value)
{
    struct client_ca *ca = value;
    if (ca && ca->authorities)
        gnutls_x509_trust_list_deinit(ca->authorities, 1);
    free(ca);
}

static void *parse_ca(const struct span *texts, struct problem *problem)
{
    struct expiry expiry;
    if (!pem_check_certificates(texts[0], &expiry, problem))
        return NULL;
    gnutls_datum_t pem = datum_of(texts[0]);
    struct client_ca *ca = calloc(1, sizeof *ca);
    int error = ca ? gnutls_x509_trust_list_init(&ca->authorities, 0) : GNUTLS_E_MEMORY_ERROR;
    if (error >= 0)
        error = gnutls_x509_trust_list_add_trust_mem(ca->authorities, &pem, NULL, GNUTLS_X509_FMT_PEM, 0, 0);
    if (error < 0) {
        problem_set(problem, "%s", gnutls_strerror(error));
        free_ca(ca);
        return NULL;
    }
    ca->expires = expiry.latest;
    return ca;
}

const struct setting_type client_ca_type = {"client-ca", parse_ca, free_ca};

struct instant client_ca_expires(const struct client_ca *ca)
{
    return ca->expires;
}

static const char *check_chain(const struct client_ca *ca, gnutls_x509_crt_t *chain, unsigned length)
{
    gnutls_typed_vdata_st purpose = {GNUTLS_DT_KEY_PURPOSE_OID, (unsigned char *)GNUTLS_KP_TLS_WWW_CLIENT, 0};
    unsigned status = GNUTLS_CERT_INVALID;
    if (gnutls_x509_trust_list_verify_crt2(ca->authorities, chain, length, &purpose, 1, 0, &status, NULL) < 0)
        return "the client certificate could not be checked";
    if (status == 0)
        return NULL;
    if (status & (GNUTLS_CERT_SIGNER_NOT_FOUND | GNUTLS_CERT_SIGNATURE_FAILURE))
        return "the client certificate does not chain to --client-ca-file";
    if (status & GNUTLS_CERT_EXPIRED)
        return "the client certificate, or its CA, has expired; renew it";
    if (status & GNUTLS_CERT_NOT_ACTIVATED)
        return "the client certificate is not valid yet; check the clocks";
    if (status & GNUTLS_CERT_PURPOSE_MISMATCH)
        return "the certificate is not for client authentication";
    return "the client certificate is not valid under --client-ca-file";
}

/* Two identities would be ambiguous, so they give none. */
static const char *read_identity(gnutls_x509_crt_t leaf, struct identity *out)
{
    unsigned found = 0;
    int type = 0;
    for (unsigned i = 0; type >= 0; i++) {
        char name[2 * KIB];
        size_t size = sizeof name;
        type = gnutls_x509_crt_get_subject_alt_name(leaf, i, name, &size, NULL);
        struct span rest = {name, size};
        if (type == GNUTLS_SAN_URI && span_take_prefix(&rest, IDENTITY_SCHEME) && ++found == 1)
            *out = identity_parse((struct span){name, size});
    }
    if (type == GNUTLS_E_REQUESTED_DATA_NOT_AVAILABLE && found == 1 && out->role != ROLE_NONE)
        return NULL;
    return "the client certificate needs one URI SAN, " IDENTITY_CLUSTERS "NAME or " IDENTITY_OPERATOR;
}

static void lower_to_expiry(struct instant *until, gnutls_x509_crt_t certificate)
{
    int64_t expires = gnutls_x509_crt_get_expiration_time(certificate) * SECOND;
    if (expires < until->micros)
        until->micros = expires;
}

static struct instant chain_expiry(const struct client_ca *ca, gnutls_x509_crt_t *chain, unsigned length)
{
    struct instant until = {INT64_MAX};
    for (unsigned i = 0; i < length; i++) {
        lower_to_expiry(&until, chain[i]);
        gnutls_x509_crt_t authority;
        if (gnutls_x509_trust_list_get_issuer(ca->authorities, chain[i], &authority, 0) == 0)
            lower_to_expiry(&until, authority);
    }
    return until;
}

const char *client_ca_verify(const struct client_ca *ca, const gnutls_datum_t *chain, unsigned length,
                             struct identity *out)
{
    if (length > LONGEST_CHAIN)
        return "the client certificate's chain is longer than 8";
    gnutls_x509_crt_t parsed[LONGEST_CHAIN] = {0};
    const char *refusal = NULL;
    for (unsigned i = 0; i < length && !refusal; i++)
        if (gnutls_x509_crt_init(&parsed[i]) < 0 ||
            gnutls_x509_crt_import(parsed[i], &chain[i], GNUTLS_X509_FMT_DER) < 0)
            refusal = "the client certificate can't be read";
    struct identity identity = {0};
    if (!refusal)
        refusal = check_chain(ca, parsed, length);
    if (!refusal)
        refusal = read_identity(parsed[0], &identity);
    if (!refusal) {
        identity.expires = chain_expiry(ca, parsed, length);
        *out = identity;
    }
    for (unsigned i = 0; i < length; i++)
        gnutls_x509_crt_deinit(parsed[i]);
    return refusal;
}
