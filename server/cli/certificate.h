/* Looks inside certificates, for init and doctor. */
#pragma once

#include "cache/files/pem.h"

#include <openssl/x509v3.h>

/* Visits each DNS name, IP address and URI among the alternative names, as text, until a visit returns false.
 * type is GEN_DNS, GEN_IPADD or GEN_URI. The name is borrowed for the length of the visit. */
typedef bool name_visitor(void *context, int type, struct span name, struct problem *problem);
MUST_CHECK bool certificate_each_name(const X509 *certificate, name_visitor *visit, void *context,
                                      struct problem *problem);
