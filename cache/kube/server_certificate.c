#include "cache/kube/server_certificate.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

/* Go has the same limit. Without one, a server that sent many CAs of one name could hold the event loop. */
#define SIGNATURE_CHECKS_LIMIT 100

/* What X509_check_ca returns for the two kinds of CA that Go accepts. */
#define CA_BY_BASIC_CONSTRAINTS 1
#define CA_OF_VERSION_1 3

static struct span name_bytes(const X509_NAME *name)
{
    const unsigned char *der = NULL;
    size_t size = 0;
    if (X509_NAME_get0_der(name, &der, &size) != 1)
        return SPAN("");
    return (struct span){(const char *)der, size};
}

/* OpenSSL picks an issuer by its name and key ID, and never goes back if the signature then fails. A bundle
 * in mid-rotation holds two CAs of one name, and key IDs may be missing. So the signature decides, as in Go.
 */
static int is_issued_by(X509_STORE_CTX *verification, X509 *certificate, X509 *candidate)
{
    struct span issuer = name_bytes(X509_get_issuer_name(certificate));
    if (issuer.size == 0 || !span_equal(issuer, name_bytes(X509_get_subject_name(candidate))))
        return 0;
    int kind = X509_check_ca(candidate);
    if (kind != CA_BY_BASIC_CONSTRAINTS && kind != CA_OF_VERSION_1)
        return 0;
    unsigned *checks_left = X509_STORE_CTX_get_app_data(verification);
    if (!checks_left || *checks_left == 0)
        return 0;
    (*checks_left)--;

    /* libcurl reports the oldest error in the queue, so a wrong candidate must leave none. */
    ERR_set_mark();
    int verified = X509_verify(certificate, X509_get0_pubkey(candidate));
    ERR_pop_to_mark();
    return verified == 1;
}

static bool lists_any_host(const X509 *certificate)
{
    GENERAL_NAMES *names = X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL);
    bool found = false;
    for (int i = 0; i < sk_GENERAL_NAME_num(names); i++) {
        int type = sk_GENERAL_NAME_value(names, i)->type;
        if (type == GEN_DNS || type == GEN_IPADD)
            found = true;
    }
    GENERAL_NAMES_free(names);
    return found;
}

static int verify_server_chain(X509_STORE_CTX *verification, void *unused)
{
    (void)unused;
    unsigned checks_left = SIGNATURE_CHECKS_LIMIT;
    if (X509_STORE_CTX_set_app_data(verification, &checks_left) != 1)
        return 0;
    int verified = X509_verify_cert(verification);
    (void)X509_STORE_CTX_set_app_data(verification, NULL);
    if (verified != 1)
        return 0;

    /* libcurl matches the host afterwards. Given no list, it would use the common name, as Go never does. */
    if (!lists_any_host(X509_STORE_CTX_get0_cert(verification))) {
        X509_STORE_CTX_set_error(verification, X509_V_ERR_HOSTNAME_MISMATCH);
        return 0;
    }
    return 1;
}

void server_certificate_use_go_rules(SSL_CTX *context)
{
    X509_STORE_set_check_issued(SSL_CTX_get_cert_store(context), is_issued_by);
    SSL_CTX_set_cert_verify_callback(context, verify_server_chain, NULL);
}

/* libcurl matches the host itself, after OpenSSL has accepted the chain. So a failure with no specific error
 * from OpenSSL is a wrong host. */
bool server_certificate_has_wrong_host(long result)
{
    return result == X509_V_OK || result == X509_V_ERR_UNSPECIFIED || result == X509_V_ERR_HOSTNAME_MISMATCH;
}

static const char *plain_cause(long result)
{
    if (server_certificate_has_wrong_host(result))
        return "wrong host: the server's certificate does not list the host in server or tls-server-name";
    switch (result) {
    case X509_V_ERR_CERT_HAS_EXPIRED:
        return "the server's certificate or its CA has expired";
    case X509_V_ERR_CERT_NOT_YET_VALID:
        return "the server's certificate is not valid yet";
    case X509_V_ERR_INVALID_PURPOSE:
        return "the server's certificate is not meant for a server";
    case X509_V_ERR_EE_KEY_TOO_SMALL:
        return "the key of the server's certificate is too weak; RSA needs at least 2,048 bits";
    case X509_V_ERR_CA_KEY_TOO_SMALL:
        return "the CA of the server's certificate has a key that is too weak; RSA needs at least 2,048 bits";
    case X509_V_ERR_CA_MD_TOO_WEAK:
        return "the server's certificate is signed with a hash that is too weak, such as SHA-1";
    default:
        return NULL;
    }
}

bool server_certificate_has_wrong_ca(long result)
{
    return result == X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT ||
           result == X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY ||
           result == X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE ||
           result == X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT || result == X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN;
}

bool server_certificate_problem(long result, bool has_ca, struct problem *problem)
{
    const char *cause = plain_cause(result);
    if (cause)
        return problem_set(problem, "%s", cause);
    if (server_certificate_has_wrong_ca(result))
        return problem_set(problem, "wrong CA: the server's certificate is not signed by %s",
                           has_ca ? "the kubeconfig's CA" : "a CA that this system trusts");
    return problem_set(problem, "the server's certificate is not valid: %s",
                       X509_verify_cert_error_string(result));
}
