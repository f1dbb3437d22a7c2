#include "cache/kube/kubeconfig.h"

#include "auth/base/printable.h"
#include "cache/decode/base64.h"
#include "cache/decode/document.h"
#include "cache/files/pem.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define UNTRUSTED_LIMIT (128 * KIB)
#define UNTRUSTED_KEY_LIMIT (4 * KIB)
#define UNTRUSTED_KEY_BITS 4096
#define SERVICE_ACCOUNT "/var/run/secrets/kubernetes.io/serviceaccount/"

struct reading {
    struct endpoint *endpoint;
    struct file_set *files;
    const char *path; /* NULL where the kubeconfig is untrusted */
    const struct document *document;
    struct problem *problem;
};

static bool refuse(const struct reading *reading, const json_t *object, const char *key, const char *why)
{
    return problem_at(reading->problem, document_line(reading->document, object, key), "%s %s", key, why);
}

/* kubectl writes unset fields as null, "", false, [] or {}. */
static bool is_set(const json_t *object, const char *key)
{
    const json_t *value = json_member(object, key);
    return value && !json_is_false(value) && !(json_is_string(value) && json_string_length(value) == 0) &&
           !(json_is_array(value) && json_array_size(value) == 0) &&
           !(json_is_object(value) && json_object_size(value) == 0);
}

static bool refuse_any(const struct reading *reading, const json_t *object, const char *const *keys,
                       const char *why)
{
    for (; *keys; keys++)
        if (is_set(object, *keys))
            return refuse(reading, object, *keys, why);
    return true;
}

static bool get_text(const struct reading *reading, const json_t *object, const char *key, struct span *out)
{
    const json_t *value = json_member(object, key);
    *out = json_span(value);
    return !value || (json_is_string(value) && !span_contains(*out, '\0')) ||
           refuse(reading, object, key, "is not read as text; quote the value");
}

static bool copy_text(const struct reading *reading, const json_t *object, const char *key,
                      struct buffer *out)
{
    struct span text;
    if (!get_text(reading, object, key, &text))
        return false;
    buffer_append_span(out, text);
    return true;
}

/* Finds list[].field where list[].name is what referrer[key] says. */
static bool find_named(const struct reading *reading, const json_t *referrer, const char *key,
                       const char *list, const char *field, const json_t **out)
{
    struct span name;
    if (!get_text(reading, referrer, key, &name))
        return false;
    const json_t *entries = json_member(reading->document->root, list);
    const json_t *found = NULL;
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        if (!span_equal(json_text(entry, "name"), name))
            continue;
        if (found)
            return refuse(reading, entry, "name", "is given to two entries of one list");
        found = entry;
    }
    *out = json_member(found, field);
    return found || problem_at(reading->problem, document_line(reading->document, referrer, key),
                               "%s is \"%s\", which is not among the %s", key, excerpt_of(name).text, list);
}

static bool read_named_file(const struct reading *reading, const json_t *object, const char *key,
                            struct buffer *out)
{
    struct span name;
    if (!get_text(reading, object, key, &name))
        return false;
    if (!reading->path)
        return refuse(reading, object, key, "names a local file, which a discovered kubeconfig may not");
    const char *slash = strrchr(reading->path, '/');
    int folder_length = name.data[0] != '/' && slash ? (int)(slash - reading->path) + 1 : 0;
    char path[PATH_MAX];
    /* A key or token pasted where its path belongs must not come back in the message. */
    if (snprintf(path, sizeof path, "%.*s%s", folder_length, reading->path, name.data) >= (int)sizeof path ||
        span_contains(name, '\n'))
        return refuse(reading, object, key, "is not a path");
    if (file_read_unnamed(reading->files, path, out, reading->problem))
        return true;
    return problem_at(reading->problem, document_line(reading->document, object, key), "%s \"%s\": %s", key,
                      excerpt_of(name).text, reading->problem->text);
}

static bool read_pem(const struct reading *reading, const json_t *object, const char *file_key,
                     const char *data_key, struct buffer *out)
{
    if (is_set(object, file_key) && is_set(object, data_key))
        return refuse(reading, object, file_key, "is given together with its -data twin; keep one");
    if (is_set(object, file_key))
        return read_named_file(reading, object, file_key, out);
    struct span text;
    if (!get_text(reading, object, data_key, &text))
        return false;
    if (!base64_valid(text))
        return refuse(reading, object, data_key, "is not base64");
    base64_decode(text, out);
    return true;
}

static bool trim_token(struct buffer *token, struct problem *problem)
{
    struct span trimmed = span_trim(buffer_span(token));
    memmove(token->data, trimmed.data, trimmed.size);
    buffer_truncate(token, trimmed.size);
    return token->size > 0 || problem_set(problem, "the token file holds only white space");
}

static bool read_cluster(const struct reading *reading, const json_t *cluster)
{
    static const char *const unsafe[] = {"insecure-skip-tls-verify", NULL};
    static const char *const untrusted[] = {"proxy-url", NULL};
    struct endpoint *endpoint = reading->endpoint;
    return refuse_any(reading, cluster, unsafe,
                      "is not safe, since anyone on the path could forge tokens; give the CA") &&
           (reading->path ||
            refuse_any(reading, cluster, untrusted, "is not allowed in a discovered kubeconfig")) &&
           (is_set(cluster, "server") || refuse(reading, cluster, "server", "is missing")) &&
           copy_text(reading, cluster, "server", &endpoint->server) &&
           copy_text(reading, cluster, "tls-server-name", &endpoint->server_name) &&
           copy_text(reading, cluster, "proxy-url", &endpoint->proxy) &&
           read_pem(reading, cluster, "certificate-authority", "certificate-authority-data", &endpoint->ca);
}

static bool read_user(const struct reading *reading, const json_t *user)
{
    static const char *const unsupported[] = {"exec", "auth-provider", "username", "password", NULL};
    static const char *const impersonation[] = {"as", "as-uid", "as-groups", "as-user-extra", NULL};
    struct endpoint *endpoint = reading->endpoint;
    if (!refuse_any(reading, user, unsupported,
                    "is not supported; use a client certificate, token or tokenFile") ||
        !refuse_any(reading, user, impersonation, "asks for impersonation, which is not supported") ||
        !read_pem(reading, user, "client-certificate", "client-certificate-data", &endpoint->certificate) ||
        !read_pem(reading, user, "client-key", "client-key-data", &endpoint->key))
        return false;
    if (!is_set(user, "tokenFile"))
        return copy_text(reading, user, "token", &endpoint->token);
    return read_named_file(reading, user, "tokenFile", &endpoint->token) &&
           trim_token(&endpoint->token, reading->problem);
}

static bool read_config(void *context, const struct document *document, struct problem *problem)
{
    (void)problem;
    struct reading *reading = context;
    reading->document = document;
    const json_t *root = document->root;
    const json_t *current = NULL;
    const json_t *cluster = NULL;
    const json_t *user = NULL;
    if (is_set(root, "kind") && !span_is(json_text(root, "kind"), "Config"))
        return refuse(reading, root, "kind", "is not Config, so this is not a kubeconfig");
    struct span name;
    if (!get_text(reading, root, "current-context", &name))
        return false;
    if (name.size == 0)
        return refuse(reading, root, "current-context", "is not set; run `kubectl config use-context`");
    return find_named(reading, root, "current-context", "contexts", "context", &current) &&
           find_named(reading, current, "cluster", "clusters", "cluster", &cluster) &&
           (!is_set(current, "user") || find_named(reading, current, "user", "users", "user", &user)) &&
           read_cluster(reading, cluster) && read_user(reading, user);
}

static struct endpoint *keep_if(bool ok, struct endpoint *endpoint)
{
    if (ok)
        return endpoint;
    endpoint_free(endpoint);
    return NULL;
}

static struct endpoint *parse(struct span text, struct file_set *files, const char *path,
                              struct problem *problem)
{
    struct reading reading = {
        .endpoint = endpoint_create(), .files = files, .path = path, .problem = problem};
    bool ok = (reading.endpoint || problem_no_memory(problem)) &&
              document_only(text, read_config, &reading, problem) &&
              endpoint_check(reading.endpoint, problem);
    return keep_if(ok, reading.endpoint);
}

struct endpoint *kubeconfig_load(struct file_set *files, const char *path, struct problem *problem)
{
    struct buffer text = buffer_with_limit(CONFIGURATION_FILE_LIMIT);
    struct endpoint *endpoint = NULL;
    if (file_read(files, path, &text, problem) &&
        !(endpoint = parse(buffer_span(&text), files, path, problem)))
        problem_locate(problem, path);
    buffer_free(&text);
    return endpoint;
}

/* Each handshake signs with it on the loop that every cluster shares. */
static bool key_is_modest(struct span pem, struct problem *problem)
{
    EVP_PKEY *key = pem_read_key(pem, problem);
    bool ok = key && ((pem.size <= UNTRUSTED_KEY_LIMIT && EVP_PKEY_get_bits(key) <= UNTRUSTED_KEY_BITS) ||
                      problem_too_large(problem, "client-key is over the limit of 4,096 bits or 4 KiB"));
    EVP_PKEY_free(key);
    return ok;
}

struct endpoint *kubeconfig_parse_untrusted(struct span text, struct problem *problem)
{
    if (text.size > UNTRUSTED_LIMIT) {
        problem_too_large(problem, "it is over the limit of 128 KiB");
        return NULL;
    }
    struct endpoint *endpoint = parse(text, NULL, NULL, problem);
    bool ok = endpoint &&
              (endpoint->is_https ||
               problem_set(problem, "server is http://; a discovered kubeconfig must be https://")) &&
              (endpoint->key.size == 0 || key_is_modest(buffer_span(&endpoint->key), problem));
    return keep_if(ok, endpoint);
}

struct endpoint *kubeconfig_in_cluster(struct file_set *files, struct problem *problem)
{
    struct span host = span_of(getenv("KUBERNETES_SERVICE_HOST"));
    struct span port = span_of(getenv("KUBERNETES_SERVICE_PORT"));
    if (host.size == 0 || port.size == 0) {
        problem_set(problem,
                    "KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT are not set, so this is not a pod; "
                    "give a kubeconfig");
        return NULL;
    }
    struct endpoint *endpoint = endpoint_create();
    if (!endpoint) {
        problem_no_memory(problem);
        return NULL;
    }
    bool bracket = span_contains(host, ':') && host.data[0] != '[';
    buffer_printf(&endpoint->server, "https://%s%s%s:%s", bracket ? "[" : "", host.data, bracket ? "]" : "",
                  port.data);
    return keep_if(file_read(files, SERVICE_ACCOUNT "ca.crt", &endpoint->ca, problem) &&
                       file_read(files, SERVICE_ACCOUNT "token", &endpoint->token, problem) &&
                       trim_token(&endpoint->token, problem) && endpoint_check(endpoint, problem),
                   endpoint);
}
