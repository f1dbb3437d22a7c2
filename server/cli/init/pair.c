#include "server/cli/init/pair.h"

#include "cache/files/pem.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <stdio.h>

enum {
    SERIAL_BITS = 127,
    BACKDATED_SECONDS = 3600, /* for machines whose clocks are behind ours */
};

struct profile {
    int days;
    const char *constraints;
    const char *usage;
    const char *purpose;
};

static const struct profile authority_profile = {3650, "critical,CA:TRUE,pathlen:0",
                                                 "critical,keyCertSign,cRLSign", NULL};
static const struct profile server_profile = {365, "critical,CA:FALSE", "critical,digitalSignature",
                                              "serverAuth"};
static const struct profile client_profile = {365, "critical,CA:FALSE", "critical,digitalSignature",
                                              "clientAuth"};

void pair_free(struct pair *pair)
{
    X509_free(pair->certificate);
    EVP_PKEY_free(pair->key);
    *pair = (struct pair){0};
}

static bool openssl_failed(struct problem *problem)
{
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());
    return problem_set(problem, "OpenSSL could not make a certificate: %s",
                       reason ? reason : "no reason given");
}

static bool set_random_serial(X509 *certificate)
{
    BIGNUM *number = BN_new();
    bool ok = number && BN_rand(number, SERIAL_BITS, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1 &&
              BN_to_ASN1_INTEGER(number, X509_get_serialNumber(certificate));
    BN_free(number);
    return ok;
}

static bool set_lifetime(X509 *certificate, const X509 *issuer, int days)
{
    return X509_gmtime_adj(X509_getm_notBefore(certificate), -BACKDATED_SECONDS) &&
           X509_time_adj_ex(X509_getm_notAfter(certificate), days, 0, NULL) &&
           (ASN1_TIME_compare(X509_get0_notAfter(certificate), X509_get0_notAfter(issuer)) <= 0 ||
            X509_set1_notAfter(certificate, X509_get0_notAfter(issuer)) == 1);
}

/* This syntax has commas and escapes, so it is only ever given constants. */
static bool add_extension(X509 *certificate, X509 *issuer, int nid, const char *constant)
{
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, nid, constant);
    bool ok = extension && X509_add_ext(certificate, extension, -1) == 1;
    X509_EXTENSION_free(extension);
    return ok;
}

static bool add_extensions(X509 *certificate, X509 *issuer, const struct profile *profile,
                           GENERAL_NAMES *names)
{
    if (!add_extension(certificate, issuer, NID_basic_constraints, profile->constraints) ||
        !add_extension(certificate, issuer, NID_key_usage, profile->usage) ||
        !add_extension(certificate, issuer, NID_subject_key_identifier, "hash"))
        return false;
    return certificate == issuer ||
           (add_extension(certificate, issuer, NID_ext_key_usage, profile->purpose) &&
            add_extension(certificate, issuer, NID_authority_key_identifier, "keyid,issuer") &&
            X509_add1_ext_i2d(certificate, NID_subject_alt_name, names, 0, X509V3_ADD_DEFAULT) == 1);
}

/* The issuer may be out itself. */
static bool issue(struct pair *out, const struct pair *issuer, const struct profile *profile,
                  const char *common_name, GENERAL_NAMES *names)
{
    X509 *certificate = X509_new();
    *out = (struct pair){certificate, EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256")};
    return certificate && out->key && X509_set_version(certificate, X509_VERSION_3) == 1 &&
           set_random_serial(certificate) && X509_set_pubkey(certificate, out->key) == 1 &&
           X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName, MBSTRING_ASC,
                                      (const unsigned char *)common_name, -1, -1, 0) == 1 &&
           X509_set_issuer_name(certificate, X509_get_subject_name(issuer->certificate)) == 1 &&
           set_lifetime(certificate, issuer->certificate, profile->days) &&
           add_extensions(certificate, issuer->certificate, profile, names) &&
           X509_sign(certificate, issuer->key, EVP_sha256()) > 0;
}

bool pair_issue_authority(struct pair *out, struct problem *problem)
{
    /* A name of its own lets an old CA and its replacement share one bundle. */
    unsigned mark = 0;
    char name[32];
    *out = (struct pair){0};
    return (RAND_bytes((unsigned char *)&mark, sizeof mark) == 1 &&
            snprintf(name, sizeof name, "bootgate CA %08x", mark) > 0 &&
            issue(out, out, &authority_profile, name, NULL)) ||
           openssl_failed(problem);
}

static bool add_name(GENERAL_NAMES *names, int type, const char *text)
{
    GENERAL_NAME *name = names ? a2i_GENERAL_NAME(NULL, NULL, NULL, type, text, 0) : NULL;
    if (name && sk_GENERAL_NAME_push(names, name) > 0)
        return true;
    GENERAL_NAME_free(name);
    return false;
}

bool pair_issue_server(struct pair *out, const struct pair *authority, const struct hosts *hosts,
                       struct problem *problem)
{
    *out = (struct pair){0};
    GENERAL_NAMES *names = GENERAL_NAMES_new();
    bool ok = true;
    for (size_t i = 0; ok && i < hosts->count; i++)
        ok = add_name(names, hosts->items[i].is_address ? GEN_IPADD : GEN_DNS, hosts->items[i].text);
    ok = ok && issue(out, authority, &server_profile, "bootgate server", names);
    GENERAL_NAMES_free(names);
    return ok || openssl_failed(problem);
}

bool pair_issue_client(struct pair *out, const struct pair *authority, const char *identity,
                       struct problem *problem)
{
    *out = (struct pair){0};
    GENERAL_NAMES *names = GENERAL_NAMES_new();
    bool ok = add_name(names, GEN_URI, identity) &&
              issue(out, authority, &client_profile, "bootgate caller", names);
    GENERAL_NAMES_free(names);
    return ok || openssl_failed(problem);
}

bool pair_decode(struct pair *out, struct span certificate, struct span key, struct problem *problem)
{
    *out = (struct pair){0};
    return (out->certificate = pem_read_leaf(certificate, problem)) &&
           (key.size == 0 ||
            (pem_check_key(certificate, key, problem) && (out->key = pem_read_key(key, problem))));
}

/* Frees the output. */
static bool take_output(BIO *output, bool written, struct buffer *out, struct problem *problem)
{
    char *data = NULL;
    long size = written ? BIO_get_mem_data(output, &data) : 0;
    if (size > 0)
        buffer_append(out, data, (size_t)size);
    BIO_free(output);
    return (size > 0 && buffer_ok(out)) || problem_no_memory(problem);
}

bool pair_encode_certificate(const struct pair *pair, struct buffer *out, struct problem *problem)
{
    BIO *output = BIO_new(BIO_s_mem());
    return take_output(output, output && PEM_write_bio_X509(output, pair->certificate) == 1, out, problem);
}

bool pair_encode_key(const struct pair *pair, struct buffer *out, struct problem *problem)
{
    BIO *output = BIO_new(BIO_s_secmem()); /* wiped when freed */
    return take_output(output,
                       output && PEM_write_bio_PrivateKey(output, pair->key, NULL, NULL, 0, NULL, NULL) == 1,
                       out, problem);
}

bool pair_check(const struct pair *pair, const struct pair *authority, struct problem *problem)
{
    if (X509_check_ca(authority->certificate) == 0)
        return problem_set(problem, "it is not a CA's certificate");
    if (pair != authority && X509_verify(pair->certificate, authority->key) != 1)
        return problem_set(problem, "this folder's CA did not sign it");
    return X509_cmp_current_time(X509_get0_notAfter(pair->certificate)) > 0 ||
           problem_set(problem, "it has expired");
}
