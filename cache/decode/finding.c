#include "cache/decode/finding.h"

#include "auth/groups.h"
#include "auth/join.h"
#include "auth/pattern.h"

#include <stdio.h>
#include <string.h>

/* A message is `before`, then the detail, then `after`. */
static const struct {
    const char *name;
    enum severity severity;
    const char *before;
    const char *after;
} codes[] = {
    [FINDING_UNREADABLE] = {"unreadable", SEVERITY_ERROR, "an API server would refuse this Secret: ", ""},
    [FINDING_UNQUOTED_VALUE] =
        {"unquoted-value", SEVERITY_ERROR, "",
         " is not read as text, so an API server would refuse this Secret; quote the value"},
    [FINDING_DUPLICATE_ID] = {"duplicate-id", SEVERITY_ERROR, "this ID is given twice",
                              ", so neither Secret is used; remove one"},
    [FINDING_WRONG_NAME] = {"wrong-name", SEVERITY_ERROR, "the name \"",
                            "\" is never looked up; it must be " BOOTSTRAP_SECRET_PREFIX
                            " and then the ID, six of [a-z0-9]"},
    [FINDING_WRONG_NAMESPACE] = {"wrong-namespace", SEVERITY_ERROR, "the namespace is \"",
                                 "\", and only Secrets in " BOOTSTRAP_SECRET_NAMESPACE " are tokens"},
    [FINDING_WRONG_TYPE] = {"wrong-type", SEVERITY_ERROR, "the type is ",
                            ", and must be " BOOTSTRAP_SECRET_TYPE},
    [FINDING_DELETING] = {"deleting", SEVERITY_NOTE, "it is being deleted, and no longer authenticates", ""},
    [FINDING_STRAY_WHITESPACE] = {"stray-whitespace", SEVERITY_ERROR, "",
                                  ", and values are compared byte for byte; write it with printf or echo -n"},
    [FINDING_BAD_SECRET] = {"bad-secret", SEVERITY_ERROR, "token-secret ", "; it must be 16 of [a-z0-9]"},
    [FINDING_WRONG_ID] = {"wrong-id", SEVERITY_ERROR, "token-id ", "; it must be the ID that ends the name"},
    [FINDING_BAD_EXPIRATION] = {"bad-expiration", SEVERITY_ERROR, "expiration \"",
                                "\" is not an RFC 3339 time, so the token counts as expired; write it like "
                                "2030-01-01T00:00:00Z"},
    [FINDING_EXPIRED_WHEN_MADE] = {"expired-when-made", SEVERITY_ERROR,
                                   "it was already expired when made, at ",
                                   "; look for a copied example or a slow clock"},
    [FINDING_EXPIRED] = {"expired", SEVERITY_ERROR, "it expired at ", ""},
    [FINDING_BAD_AUTH_USAGE] = {"bad-auth-usage", SEVERITY_ERROR, "usage-bootstrap-authentication is \"",
                                "\", and must be exactly \"true\""},
    [FINDING_NO_AUTH_USAGE] = {"no-auth-usage", SEVERITY_NOTE,
                               "it has no authentication usage, so no node can join with it", ""},
    [FINDING_BAD_GROUPS] = {"bad-groups", SEVERITY_ERROR, "auth-extra-groups has ", "; " GROUP_RULE},
    [FINDING_BAD_NODE_NAME] =
        {"bad-node-name", SEVERITY_ERROR, "the annotation " NODE_NAME_ANNOTATION " is \"",
         "\", which matches no name, so the join gate admits no node; " NODE_PATTERN_RULE},
    [FINDING_NEVER_EXPIRES] = {"never-expires", SEVERITY_WARNING,
                               "it never expires, so a leaked copy works until it is deleted", ""},
    [FINDING_NO_SIGNING_USAGE] =
        {"no-signing-usage", SEVERITY_WARNING,
         "usage-bootstrap-signing is not \"true\", so `kubeadm join --token` stops at a "
         "missing JWS signature, before any review",
         ""},
    [FINDING_SHARED_TOKEN] = {"shared-token", SEVERITY_WARNING, "the same token is in the cluster ",
                              ", so whoever holds it can join both"},
    [FINDING_MISSPELT_REQUIRED_KEY] = {"misspelt-required-key", SEVERITY_ERROR, "", ", which a token needs"},
    [FINDING_MISSPELT_KEY] = {"misspelt-key", SEVERITY_WARNING, "", ""},
    [FINDING_NO_NAMESPACE] = {"no-namespace", SEVERITY_WARNING,
                              "it has no namespace, so plain `kubectl create` puts it in `default`, where it "
                              "is no token; add `namespace: " BOOTSTRAP_SECRET_NAMESPACE "`",
                              ""},
    [FINDING_NO_TOKEN] = {"no-token", SEVERITY_WARNING, "no bootstrap token was found here", ""},
    [FINDING_SUBFOLDER] = {"subfolder", SEVERITY_NOTE,
                           "`serve --tokens` reads no subfolder, so it serves these tokens only if it is "
                           "given this folder itself",
                           ""},
    [FINDING_LINKED_FOLDER] = {"linked-folder", SEVERITY_WARNING,
                               "this link to a folder was not followed; name it to have it checked", ""},
    [FINDING_POLICY_AS_MANIFEST] = {"policy-as-manifest", SEVERITY_WARNING, "this looks like a policy",
                                    "; check it with `bootgate lint --policy FILE`"},
    [FINDING_BAD_POLICY] = {"bad-policy", SEVERITY_ERROR, "", ""},
    [FINDING_NO_RULE] = {"no-rule", SEVERITY_WARNING, "no rule matches the cluster ",
                         ", so nothing is refused there"},
    [FINDING_POLICY_REFUSES] = {"policy-refuses", SEVERITY_ERROR, "", ""},
    [FINDING_POLICY_MAY_REFUSE] = {"policy-may-refuse", SEVERITY_WARNING, "", ""},
};

struct finding finding_make(enum finding_code code, unsigned line, const char *detail)
{
    struct finding finding = {
        .code = code, .name = codes[code].name, .severity = codes[code].severity, .line = line};
    (void)snprintf(finding.message, sizeof finding.message, "%s%s%s", codes[code].before, detail,
                   codes[code].after);
    return finding;
}

const char *severity_name(enum severity severity)
{
    static const char *const names[] = {
        [SEVERITY_NOTE] = "note", [SEVERITY_WARNING] = "warning", [SEVERITY_ERROR] = "error"};
    return names[severity];
}

/* A packed finding is the code in one byte, the line, and then the detail with its NUL. Only findings_pack
 * writes this form, and it never leaves the process. */
void findings_pack(struct buffer *packed, enum finding_code code, unsigned line, const char *detail)
{
    char code_byte = (char)code;
    buffer_append(packed, &code_byte, 1);
    buffer_append(packed, &line, sizeof line);
    buffer_append(packed, detail, strlen(detail) + 1);
}

bool findings_next(const struct record *record, struct instant now, size_t *cursor, struct finding *out)
{
    struct span packed = record_packed_findings(record);
    while (*cursor < packed.size) {
        const char *entry = packed.data + *cursor;
        enum finding_code code = (enum finding_code)entry[0];
        unsigned line;
        memcpy(&line, entry + 1, sizeof line);
        const char *detail = entry + 1 + sizeof line;
        *cursor += 1 + sizeof line + strlen(detail) + 1;

        /* Every token with an expiration carries this finding, but it holds only once that time has come. */
        struct time_text expiration;
        if (code == FINDING_EXPIRED) {
            if (!secret_expiration_passed(&record->facts, now))
                continue;
            expiration = instant_format(record->facts.expires);
            detail = expiration.text;
        }

        *out = finding_make(code, line, detail);
        if (!record->meant_to_authenticate)
            out->severity = SEVERITY_NOTE;
        return true;
    }
    return false;
}
