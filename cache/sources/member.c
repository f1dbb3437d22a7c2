#include "cache/sources/member.h"

#include "cache/clock.h"

static void list_reset(void *intake)
{
    intake_reset(intake);
}

static bool list_item(void *intake, const struct secret_object *object, struct problem *problem)
{
    if (object_metadata(object->json, "name").size > 0)
        return intake_add(intake, object, problem);
    intake_add_nameless(intake);
    return true;
}

static bool list_finish(void *context, struct problem *problem)
{
    struct intake *intake = context;
    if (!intake_seal(intake, problem))
        return false;
    cluster_replace(intake->cluster, &intake->store);
    return true;
}

static bool update(void *intake, const struct secret_object *object, struct problem *problem)
{
    return intake_update(intake, object, problem);
}

static void remove_secret(void *intake, const struct secret_object *object)
{
    cluster_delete(((struct intake *)intake)->cluster, secret_object_id(object));
}

static void list_unchanged(void *intake)
{
    ((struct intake *)intake)->cluster->relists++;
}

const struct sink token_sink = {list_reset, list_item, list_finish, update, remove_secret, list_unchanged};

static void stop(struct claim *claim)
{
    struct member *member = (struct member *)claim;
    reflector_stop(member->reflector);
    member->reflector = NULL;
}

struct member member_of(struct fleet *fleet, enum rank rank, const char *source)
{
    return (struct member){.claim = {.rank = rank, .source = source, .stop = stop}, .fleet = fleet};
}

static bool start_reflector(struct member *member, struct problem *problem)
{
    member->intake = (struct intake){.cluster = member->claim.cluster};
    member->reflector =
        reflector_create(&(struct reflector_options){.transfers = &member->fleet->transfers,
                                                     .rate_limiter = &member->fleet->rate_limiter,
                                                     .collection = TOKENS_COLLECTION,
                                                     .freshness = &member->claim.cluster->freshness,
                                                     .sink = &token_sink,
                                                     .context = &member->intake});
    return member->reflector || problem_no_memory(problem);
}

/* Where even an empty cluster can't be made, the old one must still not answer for the new. */
static bool start_afresh(struct member *member, const char *name, struct problem *problem)
{
    if (registry_claim(&member->fleet->registry, &member->claim, name, problem))
        return true;
    member_leave(member);
    return false;
}

bool member_use(struct member *member, const char *name, struct endpoint *endpoint, struct problem *problem)
{
    bool moved = member->reflector && !endpoint_same_server(reflector_endpoint(member->reflector), endpoint);
    if (((!member->claim.cluster || moved) && !start_afresh(member, name, problem)) ||
        (!member->reflector && !start_reflector(member, problem))) {
        endpoint_free(endpoint);
        return false;
    }
    member->claim.cluster->credentials_expire = endpoint->certificate_expires.micros;
    reflector_use(member->reflector, endpoint);
    return true;
}

void member_expect(struct member *member, const char *name)
{
    /* A name that can't be had is reported once there is an endpoint, by member_use. */
    struct problem unavailable;
    (void)start_afresh(member, name, &unavailable);
}

void member_fail(struct member *member, const char *name, const struct problem *cause)
{
    if (!member->claim.cluster)
        member_expect(member, name);
    if (member->claim.cluster && !member->reflector)
        freshness_broken(&member->claim.cluster->freshness, cause->text, clock_monotonic());
}

void member_leave(struct member *member)
{
    registry_withdraw(&member->fleet->registry, &member->claim);
}
