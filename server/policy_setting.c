#include "server/policy_setting.h"

#include "cache/decode/policy_decoder.h"

static void *policy_setting_parse(const struct span *texts, struct problem *problem)
{
    return policy_parse(texts[0], problem);
}

static void policy_setting_free(void *policy)
{
    policy_free(policy);
}

const struct setting_type policy_setting_type = {
    .kind = "policy",
    .parse = policy_setting_parse,
    .free = policy_setting_free,
};
