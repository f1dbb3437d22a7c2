#include "server/tls/client_ca.h"

#include "cache/files/pem.h"

#include <gnutls/x509.h>
#include <stdlib.h>

#define NEEDS_ONE_URI \
    "the client certificate needs one URI SAN, " IDENTITY_CLUSTERS "NAME or " IDENTITY_OPERATOR

enum {
    LONGEST_CHAIN = 8
};

struct client_ca {
    gnutls_x509_trust_list_t authorities;
    struct instant expires;
};

static void client_ca_free(void *value)
{
    struct client_ca *ca = value;
    if (ca->authorities)
        gnutls_x509_trust_list_deinit(ca->authorities, 1);
    free(ca);
}

static void *client_ca_parse(const struct span *texts, struct problem *problem)
{
    struct expiry expiry;
    if (!pem_check_certificates(texts[0], &expiry, problem))
        return NULL;
    struct client_ca *ca = calloc(1, sizeof *ca);
    if (!ca) {
        problem_no_memory(problem);
        return NULL;
    }
    ca->expires = expiry.latest;

    const gnutls_datum_t pem = {(unsigned char *)texts[0].data, (unsigned)texts[0].size};
    int error = gnutls_x509_trust_list_init(&ca->authorities, 0);
    if (error < 0)
        goto fail;
    error = gnutls_x509_trust_list_add_trust_mem(ca->authorities, &pem, NULL, GNUTLS_X509_FMT_PEM, 0, 0);
    if (error < 0)
        goto fail;
    return ca;
fail:
    problem_set(problem, "%s", gnutls_strerror(error));
    client_ca_free(ca);
    return NULL;
}

const struct setting_type client_ca_type = {
    .kind = "client-ca",
    .parse = client_ca_parse,
    .free = client_ca_free,
};

struct instant client_ca_expires(const struct client_ca *ca)
{
    return ca->expires;
}

/* Returns NULL if the chain is valid now for a TLS client, or else the reason why it is not. */
static const char *client_ca_check_chain(const struct client_ca *ca, gnutls_x509_crt_t *chain,
                                         unsigned length)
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

static void lower_to_expiry(struct instant *until, gnutls_x509_crt_t certificate)
{
    int64_t expires = gnutls_x509_crt_get_expiration_time(certificate) * SECOND;
    if (expires < until->micros)
        until->micros = expires;
}

/* A chain is valid until the first of its certificates, or of their trusted issuers, expires. */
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

/* A caller need not send the CAs that are in the bundle, so those above its certificate are looked up there.
 * An error counts as denied. */
static bool has_denied_authority(const struct client_ca *ca, const struct deny_list *deny_list,
                                 gnutls_x509_crt_t certificate)
{
    if (!deny_list)
        return false;
    /* CAs that have signed each other would make this walk endless. */
    for (unsigned depth = 0; depth < LONGEST_CHAIN; depth++) {
        gnutls_x509_crt_t authority;
        int error = gnutls_x509_trust_list_get_issuer(ca->authorities, certificate, &authority, 0);
        if (error == GNUTLS_E_REQUESTED_DATA_NOT_AVAILABLE)
            return false;
        if (error < 0)
            return true;
        if (authority == certificate)
            return false;
        gnutls_datum_t der;
        if (gnutls_x509_crt_export2(authority, GNUTLS_X509_FMT_DER, &der) < 0)
            return true;
        bool denied = deny_list_names_exactly(deny_list, (struct span){(const char *)der.data, der.size});
        gnutls_free(der.data);
        if (denied)
            return true;
        certificate = authority;
    }
    return false;
}

static struct instant time_of_issue(gnutls_x509_crt_t leaf)
{
    struct instant not_before = {gnutls_x509_crt_get_activation_time(leaf) * SECOND};
    char name[sizeof INIT_CALLER_COMMON_NAME];
    size_t size = sizeof name;
    if (gnutls_x509_crt_get_dn_by_oid(leaf, GNUTLS_OID_X520_COMMON_NAME, 0, 0, name, &size) < 0)
        return not_before;
    if (!span_is((struct span){name, size}, INIT_CALLER_COMMON_NAME))
        return not_before;
    return (struct instant){not_before.micros + INIT_BACKDATING};
}

static const char *client_ca_verify_parsed(const struct client_ca *ca, gnutls_x509_crt_t *chain,
                                           unsigned length, struct identity *out)
{
    const char *refusal = client_ca_check_chain(ca, chain, length);
    if (refusal)
        return refusal;
    struct identity_claim claim;
    if (!identity_from_certificate(chain[0], &claim))
        return NEEDS_ONE_URI;
    if (claim.identity.role == ROLE_NONE)
        return NEEDS_ONE_URI;
    *out = claim.identity;
    out->issued = time_of_issue(chain[0]);
    out->expires = chain_expiry(ca, chain, length);
    return NULL;
}

const char *client_ca_verify(const struct client_ca *ca, const struct deny_list *deny_list,
                             const gnutls_datum_t *chain, unsigned length, struct identity *out)
{
    if (length > LONGEST_CHAIN)
        return "the client certificate's chain is longer than 8";
    gnutls_x509_crt_t parsed[LONGEST_CHAIN] = {0};
    const char *refusal = "the client certificate can't be read";
    for (unsigned i = 0; i < length; i++) {
        if (gnutls_x509_crt_init(&parsed[i]) < 0)
            goto out;
        if (gnutls_x509_crt_import(parsed[i], &chain[i], GNUTLS_X509_FMT_DER) < 0)
            goto out;
    }
    struct identity identity;
    refusal = client_ca_verify_parsed(ca, parsed, length, &identity);
    if (refusal)
        goto out;
    refusal = "the client certificate, or a CA above it, is listed in --deny-callers";
    for (unsigned i = 0; i < length; i++) {
        if (deny_list_names(deny_list, (struct span){(const char *)chain[i].data, chain[i].size}))
            goto out;
        if (has_denied_authority(ca, deny_list, parsed[i]))
            goto out;
    }
    refusal = NULL;
    *out = identity;
out:
    for (unsigned i = 0; i < length; i++)
        gnutls_x509_crt_deinit(parsed[i]);
    return refusal;
}
