#include "server/cli/init/pair.h"

#include "cache/files/pem.h"
#include "server/tls/identity.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <stdio.h>

enum {
    SERIAL_BITS = 127,
};

/* The strings are in the syntax of OpenSSL's x509v3_config. */
struct profile {
    int days;
    const char *basic_constraints;
    const char *key_usage;
    const char *extended_key_usage;
};

static const struct profile authority_profile = {
    .days = 3650,
    .basic_constraints = "critical,CA:TRUE,pathlen:0",
    .key_usage = "critical,keyCertSign,cRLSign",
};
static const struct profile server_profile = {
    .days = 365,
    .basic_constraints = "critical,CA:FALSE",
    .key_usage = "critical,digitalSignature",
    .extended_key_usage = "serverAuth",
};
static const struct profile client_profile = {
    .days = 365,
    .basic_constraints = "critical,CA:FALSE",
    .key_usage = "critical,digitalSignature",
    .extended_key_usage = "clientAuth",
};

void pair_free(struct pair *pair)
{
    X509_free(pair->certificate);
    EVP_PKEY_free(pair->key);
    *pair = (struct pair){0};
}

static bool openssl_failed(struct problem *problem)
{
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());
    if (!reason)
        reason = "no reason given";
    return problem_set(problem, "OpenSSL could not make a certificate: %s", reason);
}

static bool set_random_serial(X509 *certificate)
{
    BIGNUM *number = BN_new();
    if (!number)
        return false;
    bool ok = BN_rand(number, SERIAL_BITS, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1;
    if (ok)
        ok = BN_to_ASN1_INTEGER(number, X509_get_serialNumber(certificate)) != NULL;
    BN_free(number);
    return ok;
}

static bool set_lifetime(X509 *certificate, const X509 *issuer, int days)
{
    if (!X509_gmtime_adj(X509_getm_notBefore(certificate), -INIT_BACKDATING / SECOND))
        return false;
    if (!X509_time_adj_ex(X509_getm_notAfter(certificate), days, 0, NULL))
        return false;
    /* A certificate never outlasts its issuer. */
    if (ASN1_TIME_compare(X509_get0_notAfter(certificate), X509_get0_notAfter(issuer)) > 0)
        return X509_set1_notAfter(certificate, X509_get0_notAfter(issuer)) == 1;
    return true;
}

/* OpenSSL parses commas and escapes in the value, so it must never come from the user. */
static bool add_extension(X509 *certificate, X509 *issuer, int nid, const char *constant)
{
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, nid, constant);
    if (!extension)
        return false;
    bool ok = X509_add_ext(certificate, extension, -1) == 1;
    X509_EXTENSION_free(extension);
    return ok;
}

static bool add_extensions(X509 *certificate, X509 *issuer, const struct profile *profile,
                           GENERAL_NAMES *names)
{
    if (!add_extension(certificate, issuer, NID_basic_constraints, profile->basic_constraints))
        return false;
    if (!add_extension(certificate, issuer, NID_key_usage, profile->key_usage))
        return false;
    if (!add_extension(certificate, issuer, NID_subject_key_identifier, "hash"))
        return false;
    /* The CA's own certificate needs no more. */
    if (certificate == issuer)
        return true;
    if (!add_extension(certificate, issuer, NID_ext_key_usage, profile->extended_key_usage))
        return false;
    if (!add_extension(certificate, issuer, NID_authority_key_identifier, "keyid,issuer"))
        return false;
    return X509_add1_ext_i2d(certificate, NID_subject_alt_name, names, 0, X509V3_ADD_DEFAULT) == 1;
}

/* Makes a new key and its certificate. For a self-signed one, issuer is the same pointer as out. */
static bool issue_certificate(struct pair *out, const struct pair *issuer, const struct profile *profile,
                              const char *common_name, GENERAL_NAMES *names)
{
    out->key = EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
    if (!out->key)
        return false;
    out->certificate = X509_new();
    if (!out->certificate)
        return false;

    X509 *certificate = out->certificate;
    if (X509_set_version(certificate, X509_VERSION_3) != 1)
        return false;
    if (!set_random_serial(certificate))
        return false;
    if (X509_set_pubkey(certificate, out->key) != 1)
        return false;
    if (X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName, MBSTRING_ASC,
                                   (const unsigned char *)common_name, -1, -1, 0) != 1)
        return false;
    if (X509_set_issuer_name(certificate, X509_get_subject_name(issuer->certificate)) != 1)
        return false;
    if (!set_lifetime(certificate, issuer->certificate, profile->days))
        return false;
    if (!add_extensions(certificate, issuer->certificate, profile, names))
        return false;
    return X509_sign(certificate, issuer->key, EVP_sha256()) > 0;
}

bool pair_issue_authority(struct pair *out, struct problem *problem)
{
    *out = (struct pair){0};
    /* A random suffix in the name lets an old CA and its replacement share one bundle. */
    unsigned suffix = 0;
    if (RAND_bytes((unsigned char *)&suffix, sizeof suffix) != 1)
        return openssl_failed(problem);
    char name[32];
    (void)snprintf(name, sizeof name, "bootgate CA %08x", suffix);
    if (!issue_certificate(out, out, &authority_profile, name, NULL))
        return openssl_failed(problem);
    return true;
}

static bool add_alternative_name(GENERAL_NAMES *names, int type, const char *text)
{
    GENERAL_NAME *name = a2i_GENERAL_NAME(NULL, NULL, NULL, type, text, 0);
    if (!name)
        return false;
    if (sk_GENERAL_NAME_push(names, name) <= 0) {
        GENERAL_NAME_free(name);
        return false;
    }
    return true;
}

bool pair_issue_server(struct pair *out, const struct pair *authority, const struct hosts *hosts,
                       struct problem *problem)
{
    *out = (struct pair){0};
    bool ok = false;
    GENERAL_NAMES *names = GENERAL_NAMES_new();
    if (!names)
        goto out;
    for (size_t i = 0; i < hosts->count; i++) {
        int type = hosts->items[i].is_address ? GEN_IPADD : GEN_DNS;
        if (!add_alternative_name(names, type, hosts->items[i].text))
            goto out;
    }
    ok = issue_certificate(out, authority, &server_profile, "bootgate server", names);
out:
    GENERAL_NAMES_free(names);
    if (!ok)
        return openssl_failed(problem);
    return true;
}

bool pair_issue_client(struct pair *out, const struct pair *authority, const char *identity,
                       struct problem *problem)
{
    *out = (struct pair){0};
    bool ok = false;
    GENERAL_NAMES *names = GENERAL_NAMES_new();
    if (!names)
        goto out;
    if (!add_alternative_name(names, GEN_URI, identity))
        goto out;
    ok = issue_certificate(out, authority, &client_profile, INIT_CALLER_COMMON_NAME, names);
out:
    GENERAL_NAMES_free(names);
    if (!ok)
        return openssl_failed(problem);
    return true;
}

bool pair_decode(struct pair *out, struct span certificate, struct span key, struct problem *problem)
{
    *out = (struct pair){0};
    out->certificate = pem_read_leaf(certificate, problem);
    if (!out->certificate)
        return false;
    if (key.size == 0)
        return true;
    if (!pem_check_key(certificate, key, problem))
        return false;
    out->key = pem_read_key(key, problem);
    return out->key != NULL;
}

static bool append_bio_contents(struct buffer *out, BIO *memory)
{
    char *data = NULL;
    long size = BIO_get_mem_data(memory, &data);
    if (size <= 0)
        return false;
    buffer_append(out, data, (size_t)size);
    return buffer_ok(out);
}

bool pair_encode_certificate(const struct pair *pair, struct buffer *out, struct problem *problem)
{
    BIO *memory = BIO_new(BIO_s_mem());
    if (!memory)
        return problem_no_memory(problem);
    bool ok = PEM_write_bio_X509(memory, pair->certificate) == 1;
    if (ok)
        ok = append_bio_contents(out, memory);
    BIO_free(memory);
    if (!ok)
        return problem_no_memory(problem);
    return true;
}

bool pair_encode_key(const struct pair *pair, struct buffer *out, struct problem *problem)
{
    /* This kind of BIO wipes its memory when it is freed. */
    BIO *memory = BIO_new(BIO_s_secmem());
    if (!memory)
        return problem_no_memory(problem);
    bool ok = PEM_write_bio_PrivateKey(memory, pair->key, NULL, NULL, 0, NULL, NULL) == 1;
    if (ok)
        ok = append_bio_contents(out, memory);
    BIO_free(memory);
    if (!ok)
        return problem_no_memory(problem);
    return true;
}

bool pair_check(const struct pair *pair, const struct pair *authority, struct problem *problem)
{
    if (X509_check_ca(authority->certificate) == 0)
        return problem_set(problem, "it is not a CA's certificate");
    if (pair != authority) {
        if (X509_verify(pair->certificate, authority->key) != 1)
            return problem_set(problem, "this folder's CA did not sign it");
    }
    if (X509_cmp_current_time(X509_get0_notAfter(pair->certificate)) <= 0)
        return problem_set(problem, "it has expired");
    return true;
}
