#include "cache/kube/kubeconfig.h"

#include "auth/base/printable.h"
#include "cache/decode/base64.h"
#include "cache/decode/document.h"
#include "cache/kube/url.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define UNTRUSTED_LIMIT (128 * KIB)
#define UNTRUSTED_CA_CERTIFICATES 100
#define UNTRUSTED_CLIENT_CERTIFICATES 10
#define UNTRUSTED_KEY_LIMIT (4 * KIB)
#define UNTRUSTED_KEY_BITS 4096
#define UNSUPPORTED_CREDENTIAL "is not supported; use a client certificate, token or tokenFile"
#define SERVICE_ACCOUNT "/var/run/secrets/kubernetes.io/serviceaccount/"

struct kubeconfig_reader {
    struct endpoint *endpoint;
    struct file_set *files;
    const char *path; /* NULL where the kubeconfig is untrusted */
    const struct document *document;
    struct problem *problem;
};

static bool refuse_field(const struct kubeconfig_reader *reader, const json_t *object, const char *key,
                         const char *why)
{
    return problem_at(reader->problem, document_line(reader->document, object, key), "%s %s", key, why);
}

/* kubectl writes unset fields as null, "", false, [] or {}. */
static bool field_is_set(const json_t *object, const char *key)
{
    const json_t *value = json_member(object, key);
    if (!value)
        return false;
    if (json_is_string(value))
        return json_string_length(value) > 0;
    if (json_is_array(value))
        return json_array_size(value) > 0;
    if (json_is_object(value))
        return json_object_size(value) > 0;
    return !json_is_false(value);
}

/* keys ends with NULL. */
static bool require_unset(const struct kubeconfig_reader *reader, const json_t *object,
                          const char *const *keys, const char *why)
{
    for (; *keys; keys++) {
        if (field_is_set(object, *keys))
            return refuse_field(reader, object, *keys, why);
    }
    return true;
}

/* An absent field reads as empty. */
static bool get_text_field(const struct kubeconfig_reader *reader, const json_t *object, const char *key,
                           struct span *out)
{
    const json_t *value = json_member(object, key);
    *out = json_span(value);
    if (!value)
        return true;
    if (!json_is_string(value) || span_contains(*out, '\0'))
        return refuse_field(reader, object, key, "is not read as text; quote the value");
    return true;
}

static bool copy_text_field(const struct kubeconfig_reader *reader, const json_t *object, const char *key,
                            struct buffer *out)
{
    struct span text;
    if (!get_text_field(reader, object, key, &text))
        return false;
    buffer_append_span(out, text);
    return true;
}

/* An entry with no name has the empty one. */
static bool entry_has_name(const json_t *entry, struct span name)
{
    const json_t *value = json_member(entry, "name");
    if (!json_is_object(entry) || (value && !json_is_string(value)))
        return false;
    return span_equal(json_span(value), name);
}

/* Follows a reference by name, such as a context's "cluster". It finds the entry of the top-level list whose
 * name is referrer[key], and gives that entry's field. As in kubectl, a reference that is not set leads to
 * the entry with no name, or else to NULL. */
static bool find_named_entry(const struct kubeconfig_reader *reader, const json_t *referrer, const char *key,
                             const char *list, const char *field, const json_t **out)
{
    struct span name;
    if (!get_text_field(reader, referrer, key, &name))
        return false;
    const json_t *entries = json_member(reader->document->root, list);
    const json_t *found = NULL;
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        if (!entry_has_name(entry, name))
            continue;
        if (found)
            return refuse_field(reader, entry, "name", "is the same in two entries of one list");
        found = entry;
    }
    if (!found && name.size > 0)
        return problem_at(reader->problem, document_line(reader->document, referrer, key),
                          "%s is \"%s\", which is not among the %s", key, excerpt_of(name).text, list);
    *out = json_member(found, field);
    return true;
}

static bool read_named_file(const struct kubeconfig_reader *reader, const json_t *object, const char *key,
                            struct buffer *out)
{
    struct span name;
    if (!get_text_field(reader, object, key, &name))
        return false;
    if (!reader->path)
        return refuse_field(reader, object, key, "names a local file, which a discovered kubeconfig may not");
    /* A key or token pasted where its path belongs must not come back in the message. */
    if (span_contains(name, '\n'))
        return refuse_field(reader, object, key, "is not a path");

    /* A relative path starts from the kubeconfig's folder. */
    int folder_length = 0;
    const char *slash = strrchr(reader->path, '/');
    if (slash && name.data[0] != '/')
        folder_length = (int)(slash - reader->path) + 1;
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%.*s%s", folder_length, reader->path, name.data);
    if (length >= (int)sizeof path)
        return refuse_field(reader, object, key, "is not a path");

    if (file_read_unnamed(reader->files, path, out, reader->problem))
        return true;
    return problem_at(reader->problem, document_line(reader->document, object, key), "%s \"%s\": %s", key,
                      excerpt_of(name).text, reader->problem->text);
}

static bool read_pem_field(const struct kubeconfig_reader *reader, const json_t *object, const char *file_key,
                           const char *data_key, struct buffer *out)
{
    if (field_is_set(object, file_key) && field_is_set(object, data_key))
        return refuse_field(reader, object, file_key, "is given together with its -data twin; keep one");
    if (field_is_set(object, file_key))
        return read_named_file(reader, object, file_key, out);
    struct span text;
    if (!get_text_field(reader, object, data_key, &text))
        return false;
    if (!base64_valid(text))
        return refuse_field(reader, object, data_key, "is not base64");
    base64_decode(text, out);
    return true;
}

static bool trim_token(struct buffer *token, struct problem *problem)
{
    struct span trimmed = span_trim(buffer_span(token));
    memmove(token->data, trimmed.data, trimmed.size);
    buffer_truncate(token, trimmed.size);
    if (token->size == 0)
        return problem_set(problem, "the token file holds only white space");
    return true;
}

static bool read_cluster_entry(const struct kubeconfig_reader *reader, const json_t *cluster)
{
    static const char *const unsafe[] = {"insecure-skip-tls-verify", NULL};
    struct endpoint *endpoint = reader->endpoint;
    if (!require_unset(reader, cluster, unsafe,
                       "is not safe, since anyone on the path could forge tokens; give the CA"))
        return false;
    if (!reader->path && field_is_set(cluster, "proxy-url"))
        return refuse_field(reader, cluster, "proxy-url", "is not allowed in a discovered kubeconfig");
    if (!field_is_set(cluster, "server"))
        return refuse_field(reader, cluster, "server", "is missing");
    if (!copy_text_field(reader, cluster, "server", &endpoint->server))
        return false;
    if (!copy_text_field(reader, cluster, "tls-server-name", &endpoint->server_name))
        return false;
    if (!copy_text_field(reader, cluster, "proxy-url", &endpoint->proxy))
        return false;
    return read_pem_field(reader, cluster, "certificate-authority", "certificate-authority-data",
                          &endpoint->ca);
}

/* No API server takes a password any more. kubectl works beside a leftover one only because the client
 * certificate gets it in, and it refuses one beside a token. */
static bool check_leftover_password(const struct kubeconfig_reader *reader, const json_t *user)
{
    static const char *const basic[] = {"username", "password", NULL};
    if (field_is_set(user, "token") || field_is_set(user, "tokenFile"))
        return require_unset(reader, user, basic, "is given together with a token; remove it");
    if (field_is_set(user, "client-certificate") || field_is_set(user, "client-certificate-data"))
        return true;
    return require_unset(reader, user, basic, UNSUPPORTED_CREDENTIAL);
}

static bool read_user_entry(const struct kubeconfig_reader *reader, const json_t *user)
{
    static const char *const unsupported[] = {"exec", "auth-provider", NULL};
    static const char *const impersonation[] = {"as", "as-uid", "as-groups", "as-user-extra", NULL};
    struct endpoint *endpoint = reader->endpoint;
    if (!require_unset(reader, user, unsupported, UNSUPPORTED_CREDENTIAL))
        return false;
    if (!check_leftover_password(reader, user))
        return false;
    if (!require_unset(reader, user, impersonation, "asks for impersonation, which is not supported"))
        return false;
    if (!read_pem_field(reader, user, "client-certificate", "client-certificate-data",
                        &endpoint->certificate))
        return false;
    if (!read_pem_field(reader, user, "client-key", "client-key-data", &endpoint->key))
        return false;

    /* As in kubectl, tokenFile wins over token. */
    if (!field_is_set(user, "tokenFile"))
        return copy_text_field(reader, user, "token", &endpoint->token);
    if (!read_named_file(reader, user, "tokenFile", &endpoint->token))
        return false;
    return trim_token(&endpoint->token, reader->problem);
}

static bool read_current_context(void *context, const struct document *document, struct problem *problem)
{
    struct kubeconfig_reader *reader = context;
    reader->document = document;
    const json_t *root = document->root;
    const json_t *current = NULL;
    const json_t *cluster = NULL;
    const json_t *user = NULL;
    if (field_is_set(root, "kind") && !span_is(json_text(root, "kind"), "Config"))
        return refuse_field(reader, root, "kind", "is not Config, so this is not a kubeconfig");
    if (!find_named_entry(reader, root, "current-context", "contexts", "context", &current))
        return false;
    if (!find_named_entry(reader, current, "cluster", "clusters", "cluster", &cluster))
        return false;
    if (!find_named_entry(reader, current, "user", "users", "user", &user))
        return false;
    if (!field_is_set(root, "clusters"))
        return problem_set(problem, "it lists no clusters, so it is not a kubeconfig, or is an empty one");
    if (!cluster && !current && !field_is_set(root, "current-context"))
        return refuse_field(reader, root, "current-context", "is not set; run `kubectl config use-context`");
    if (!cluster && !field_is_set(current, "cluster"))
        return problem_set(problem, "the current context names no cluster");
    if (!read_cluster_entry(reader, cluster))
        return false;
    return read_user_entry(reader, user);
}

static size_t count_pem_blocks(const struct buffer *pem)
{
    size_t count = 0;
    for (struct span rest = buffer_span(pem); rest.size > 0; rest.data++, rest.size--) {
        if (span_starts_with(rest, "-----BEGIN "))
            count++;
    }
    return count;
}

/* Certificates are parsed on the event loop, at each connection too, and a client's several times over. */
static bool check_untrusted_certificate_counts(const struct endpoint *endpoint, struct problem *problem)
{
    if (count_pem_blocks(&endpoint->ca) > UNTRUSTED_CA_CERTIFICATES)
        return problem_too_large(problem, "certificate-authority is over the limit of 100 certificates");
    if (count_pem_blocks(&endpoint->certificate) > UNTRUSTED_CLIENT_CERTIFICATES)
        return problem_too_large(problem, "client-certificate is over the limit of 10 certificates");
    return true;
}

/* path is NULL for a discovered kubeconfig. */
static struct endpoint *parse_kubeconfig(struct span text, struct file_set *files, const char *path,
                                         struct problem *problem)
{
    struct endpoint *endpoint = endpoint_create();
    if (!endpoint) {
        problem_no_memory(problem);
        return NULL;
    }
    struct kubeconfig_reader reader = {
        .endpoint = endpoint, .files = files, .path = path, .problem = problem};
    if (!document_only(text, read_current_context, &reader, problem))
        goto fail;
    if (!path && !check_untrusted_certificate_counts(endpoint, problem))
        goto fail;
    if (!endpoint_check(endpoint, problem))
        goto fail;
    return endpoint;
fail:
    endpoint_free(endpoint);
    return NULL;
}

struct endpoint *kubeconfig_load(struct file_set *files, const char *path, struct problem *problem)
{
    struct buffer text = buffer_with_limit(CONFIGURATION_FILE_LIMIT);
    struct endpoint *endpoint = NULL;
    if (!file_read(files, path, &text, problem))
        goto out;
    endpoint = parse_kubeconfig(buffer_span(&text), files, path, problem);
    if (!endpoint)
        problem_locate(problem, path);
out:
    buffer_free(&text);
    return endpoint;
}

static bool check_untrusted_endpoint(const struct endpoint *endpoint, struct problem *problem)
{
    if (!endpoint->is_https)
        return problem_set(problem, "server is http://; a discovered kubeconfig must be https://");
    /* Each handshake signs with the key on the event loop, so a huge key would delay every other cluster. */
    if (endpoint->key_bits > UNTRUSTED_KEY_BITS || endpoint->key.size > UNTRUSTED_KEY_LIMIT)
        return problem_too_large(problem, "client-key is over the limit of 4,096 bits or 4 KiB");
    return true;
}

struct endpoint *kubeconfig_parse_untrusted(struct span text, struct problem *problem)
{
    if (text.size > UNTRUSTED_LIMIT) {
        problem_too_large(problem, "it is over the limit of 128 KiB");
        return NULL;
    }
    struct endpoint *endpoint = parse_kubeconfig(text, NULL, NULL, problem);
    if (!endpoint)
        return NULL;
    if (!check_untrusted_endpoint(endpoint, problem)) {
        endpoint_free(endpoint);
        return NULL;
    }
    return endpoint;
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
    buffer_printf(&endpoint->server, "https://%s:%s", host_with_brackets(host).text, port.data);
    if (!file_read(files, SERVICE_ACCOUNT "ca.crt", &endpoint->ca, problem))
        goto fail;
    if (!file_read(files, SERVICE_ACCOUNT "token", &endpoint->token, problem))
        goto fail;
    if (!trim_token(&endpoint->token, problem))
        goto fail;
    if (!endpoint_check(endpoint, problem))
        goto fail;
    return endpoint;
fail:
    endpoint_free(endpoint);
    return NULL;
}
