/* A survey sorts all of the fleet's tokens once, and leaves a mark on each cluster: the survey's number, and
 * whether the cluster had no twin. A cluster loses its mark when it gains a token. So two clusters that still
 * bear the same number share nothing if either had no twin. */
#include "cache/store/twins.h"

#include <stdlib.h>
#include <string.h>

/* A mark is twice the survey's number, plus this bit. */
#define HAD_NO_TWIN 1U
enum {
    RECORDS_PER_LOCK = 256
};

struct surveyed_token {
    uint64_t key; /* equal for twins; where it is equal by chance, two clusters are compared needlessly */
    size_t cluster;
};

struct survey {
    struct surveyed_token *tokens;
    size_t count;
    size_t capacity;
};

static bool may_share_token(const void *context, const struct cluster *other)
{
    const struct cluster *cluster = context;
    if (other == cluster)
        return false;
    uint64_t ours = cluster->twin_mark;
    uint64_t theirs = other->twin_mark;
    if (ours / 2 != theirs / 2)
        return true;
    return ((ours | theirs) & HAD_NO_TWIN) == 0;
}

static bool survey_add_token(struct survey *survey, const struct record *record, size_t cluster)
{
    if (!record->facts.has_digest)
        return true;
    if (survey->count == survey->capacity)
        return false;
    uint64_t key;
    memcpy(&key, record->facts.digest.bytes, sizeof key);
    survey->tokens[survey->count++] = (struct surveyed_token){key ^ record->facts.id, cluster};
    return true;
}

/* False where the fleet has outgrown the survey's room. */
static bool survey_add_cluster(struct survey *survey, struct cluster *cluster, size_t index)
{
    struct record *page[RECORDS_PER_LOCK];
    token_id next = 0;
    size_t count = COUNT_OF(page);
    bool ok = true;
    while (ok && count == COUNT_OF(page)) {
        count = cluster_page(cluster, next, page, COUNT_OF(page));
        for (size_t i = 0; i < count; i++) {
            if (!survey_add_token(survey, page[i], index))
                ok = false;
            next = page[i]->facts.id + 1;
            record_release(page[i]);
        }
    }
    return ok;
}

static int compare_surveyed_tokens(const void *left, const void *right)
{
    const struct surveyed_token *a = left;
    const struct surveyed_token *b = right;
    return (a->key > b->key) - (a->key < b->key);
}

/* A survey that can't be finished says of no cluster that it had no twin, so it only fails to save time. */
static void survey_fleet(const struct cluster_list *fleet, size_t token_count, uint64_t mark)
{
    struct survey survey = {.capacity = token_count + token_count / 8 + RECORDS_PER_LOCK};
    survey.tokens = calloc(survey.capacity, sizeof *survey.tokens);
    bool *has_twin = calloc(fleet->count + 1, sizeof *has_twin);
    if (!survey.tokens || !has_twin)
        goto out;
    for (size_t i = 0; i < fleet->count; i++) {
        /* The mark comes first, so that a token which the survey misses wipes it. */
        fleet->items[i]->twin_mark = mark;
        if (!survey_add_cluster(&survey, fleet->items[i], i))
            goto out;
    }
    qsort(survey.tokens, survey.count, sizeof *survey.tokens, compare_surveyed_tokens);
    for (size_t i = 1; i < survey.count; i++) {
        if (survey.tokens[i - 1].key != survey.tokens[i].key)
            continue;
        has_twin[survey.tokens[i - 1].cluster] = true;
        has_twin[survey.tokens[i].cluster] = true;
    }
    for (size_t i = 0; i < fleet->count; i++) {
        uint64_t unwiped = mark;
        if (!has_twin[i])
            (void)atomic_compare_exchange_strong(&fleet->items[i]->twin_mark, &unwiped, mark | HAD_NO_TWIN);
    }
out:
    free(has_twin);
    free(survey.tokens);
}

/* Surveying a token costs about as much as comparing two clusters. So a survey is due once the comparisons
 * have cost as much as it will, and a single question never pays for one. */
static void survey_fleet_if_due(struct twin_search *search, struct registry *registry)
{
    if (search->comparisons < search->fleet_tokens)
        return;
    struct cluster_list fleet;
    if (!registry_list(registry, &fleet))
        return;
    size_t token_count = 0;
    for (size_t i = 0; i < fleet.count; i++)
        token_count += cluster_count(fleet.items[i]).all;
    search->fleet_tokens = token_count;
    if (search->comparisons >= token_count) {
        search->comparisons = 0;
        uint64_t number = atomic_fetch_add(&search->surveys, 1) + 1;
        survey_fleet(&fleet, token_count, 2 * number);
    }
    cluster_list_free(&fleet);
}

bool twin_search_candidates(struct twin_search *search, struct registry *registry, struct cluster *cluster,
                            struct cluster_list *out)
{
    survey_fleet_if_due(search, registry);
    if (!registry_list_matching(registry, may_share_token, cluster, out))
        return false;
    search->comparisons += out->count;
    return true;
}
