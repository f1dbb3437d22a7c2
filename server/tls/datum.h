#pragma once

#include "auth/base/span.h"

#include <gnutls/gnutls.h>

/* GnuTLS takes its read-only input through a pointer that is not const. */
static inline gnutls_datum_t datum_of(struct span span)
{
    return (gnutls_datum_t){(unsigned char *)span.data, (unsigned)span.size};
}
