#include "support/sample.h"

#include "cache/decode/inspect.h"
#include "cache/decode/manifest.h"
#include "support/suite.h"

static const char *member(const char *key, const char *given, const char *good)
{
    const char *value = given ? given : good;
    return strcmp(value, ABSENT) == 0 ? "" : text_of("\"%s\":\"%s\",", key, value);
}

const char *sample_json(struct sample sample)
{
    const char *id = sample.id ? sample.id : SAMPLE_ID;
    const char *annotations = "";
    if (sample.node)
        annotations = text_of("\"annotations\":{\"bootgate/node-name\":\"%s\"},", sample.node);
    return text_of("{\"apiVersion\":\"v1\",\"kind\":\"Secret\",%s\"metadata\":{%s%s%s%s%s%s\"uid\":\"u\"},"
                   "\"stringData\":{%s%s%s%s%s%s%s\"other\":\"\"}}",
                   member("type", sample.type, BOOTSTRAP_SECRET_TYPE),
                   member("name", sample.name, text_of(BOOTSTRAP_SECRET_PREFIX "%s", id)),
                   member("namespace", sample.namespace, BOOTSTRAP_SECRET_NAMESPACE),
                   member("resourceVersion", sample.version, "7"),
                   member("creationTimestamp", sample.created, SAMPLE_CREATED),
                   member("deletionTimestamp", sample.deleted, ABSENT), annotations,
                   member("token-id", sample.token_id, id),
                   member("token-secret", sample.secret, SAMPLE_SECRET),
                   member("expiration", sample.expiration, SAMPLE_EXPIRES),
                   member("usage-bootstrap-authentication", sample.usage, "true"),
                   member("usage-bootstrap-signing", sample.signing, "true"),
                   member("auth-extra-groups", sample.groups, ABSENT),
                   member("description", sample.description, ABSENT));
}

static bool keep_record(void *context, const struct secret_object *object, struct problem *problem)
{
    struct record **record = context;
    if (*record)
        return problem_set(problem, "more than one token");
    *record = record_decode(object);
    return true;
}

struct record *record_of(const char *manifest)
{
    struct record *record = NULL;
    struct problem problem;
    EXPECT_THAT(manifest_each_token(span_of(manifest), keep_record, &record, &problem), "%s", problem.text);
    EXPECT_THAT(record, "no token in %s", manifest);
    return record;
}

token_id id_of(const char *text)
{
    token_id id = token_id_parse(span_of(text));
    EXPECT_THAT(id != 0, "%s is not an ID", text);
    return id;
}

struct instant time_of(const char *text)
{
    struct instant time;
    EXPECT_THAT(instant_parse(span_of(text), &time), "%s is not a time", text);
    return time;
}

const char *sample_review(const char *token)
{
    return text_of("{\"apiVersion\":\"authentication.k8s.io/v1\",\"kind\":\"TokenReview\","
                   "\"spec\":{\"token\":\"%s\",\"audiences\":[\"https://kubernetes.default.svc\"]}}",
                   token);
}
