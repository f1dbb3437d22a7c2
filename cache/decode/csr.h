/* Reads the subject of a CertificateSigningRequest's spec.request. Any thread may call this. */
#pragma once

#include "auth/join.h"

/* Of the base64 text. A request with an RSA key of 4,096 bits takes about 2,200 bytes.
 */
#define CSR_LIMIT (8 * KIB)

/* base64_request is spec.request as it stands in JSON. out->common_name points into name, which must be empty
 * and which the caller frees. False only when memory has run out.
 *
 * out->readable is false for a request that Go's signer might read another way, for one past CSR_LIMIT, and
 * for a common name past the limit of name. The key and the signature are left for the API server to check.
 */
MUST_CHECK bool csr_read_subject(struct span base64_request, struct csr_subject *out, struct buffer *name);
