#include "server/cli/certificate.h"

#include <arpa/inet.h>

static bool visit_alternative_name(const GENERAL_NAME *name, name_visitor *visit, void *context,
                                   struct problem *problem)
{
    int type = 0;
    const ASN1_STRING *value = GENERAL_NAME_get0_value(name, &type);
    if (type != GEN_DNS && type != GEN_IPADD && type != GEN_URI)
        return true;
    struct span bytes = {(const char *)ASN1_STRING_get0_data(value), (size_t)ASN1_STRING_length(value)};
    if (type != GEN_IPADD)
        return visit(context, type, bytes, problem);

    /* An address is stored as 4 or 16 raw bytes. No client would match one of any other size. */
    if (bytes.size != sizeof(struct in_addr) && bytes.size != sizeof(struct in6_addr))
        return true;
    int family = bytes.size == sizeof(struct in_addr) ? AF_INET : AF_INET6;
    char address[INET6_ADDRSTRLEN];
    const char *text = inet_ntop(family, bytes.data, address, sizeof address);
    return visit(context, type, span_of(text), problem);
}

bool certificate_each_name(const X509 *certificate, name_visitor *visit, void *context,
                           struct problem *problem)
{
    GENERAL_NAMES *names = X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL);
    bool ok = true;
    for (int i = 0; ok && i < sk_GENERAL_NAME_num(names); i++)
        ok = visit_alternative_name(sk_GENERAL_NAME_value(names, i), visit, context, problem);
    GENERAL_NAMES_free(names);
    return ok;
}
