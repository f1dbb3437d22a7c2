/* The clusters that one discovery has found, each kept in step with its kubeconfig Secret.
 *
 * A name is known as soon as its Secret is. Checking a kubeconfig's key takes milliseconds, though, so that
 * work is queued, and a timer does it a few tenants at a time. Event loop only. */
#pragma once

#include "cache/fleet.h"
#include "cache/kube/endpoint.h"
#include "cache/sources/tenant_secret.h"

struct tenants;

/* The key is borrowed, and is NULL for the preset's own. NULL when memory has run out. */
MUST_CHECK struct tenants *tenants_create(struct fleet *fleet, const struct preset *preset, const char *key);

/* Holds the management cluster's endpoint, to fetch the Secrets of which only metadata is watched. */
void tenants_use(struct tenants *tenants, struct endpoint *endpoint);

/* Removes every cluster. The memory is freed as the loop runs on. Takes NULL. */
void tenants_stop(struct tenants *tenants);

/* Adds or updates a tenant, and may take the kubeconfig and fault. list is the number of the list that gave
 * it, or zero for a watch event. False when memory has run out. */
MUST_CHECK bool tenants_update(struct tenants *tenants, struct tenant_secret *secret, uint64_t list);

void tenants_remove(struct tenants *tenants, const char *name);

/* Removes every tenant that this list did not give. */
void tenants_keep_listed(struct tenants *tenants, uint64_t list);
