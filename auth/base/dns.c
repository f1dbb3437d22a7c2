#include "auth/base/dns.h"

enum {
    LONGEST_LABEL = 63,
    LONGEST_SUBDOMAIN = 253,
};

static bool is_label_character(char byte)
{
    return is_lower_or_digit(byte) || byte == '-';
}

static bool has_label_form(struct span label)
{
    if (label.size == 0)
        return false;
    if (label.data[0] == '-')
        return false;
    if (label.data[label.size - 1] == '-')
        return false;
    return span_all(label, is_label_character);
}

bool dns_label_valid(struct span label)
{
    if (label.size > LONGEST_LABEL)
        return false;
    return has_label_form(label);
}

bool dns_subdomain_valid(struct span name)
{
    if (name.size == 0)
        return false;
    if (name.size > LONGEST_SUBDOMAIN)
        return false;
    struct splitter labels = span_split(name, '.');
    struct span label;
    while (splitter_next(&labels, &label)) {
        if (!has_label_form(label))
            return false;
    }
    return true;
}
