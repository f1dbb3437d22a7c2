/* The ways in which clusters join a fleet. Call these before the loop runs. Each reads its files before it
 * returns and follows them from then on. Strings are borrowed until the fleet has stopped. */
#pragma once

#include "cache/fleet.h"

MUST_CHECK bool source_add_tokens(struct fleet *fleet, const char *name, const char *path,
                                  struct problem *problem);

/* A NULL path is the cluster that this pod runs in. */
MUST_CHECK bool source_add_kubeconfig(struct fleet *fleet, const char *name, const char *path,
                                      struct problem *problem);

/* A bad file in the folder fails only its own cluster. */
MUST_CHECK bool source_add_kubeconfig_folder(struct fleet *fleet, const char *path, struct problem *problem);

/* All but the preset may be NULL. The namespace and selector have been checked. */
struct discovery_options {
    const struct preset *preset;
    const char *kubeconfig;
    const char *namespace;
    const char *selector;
    const char *key;
};
const struct preset *preset_named(const char *name);

/* At most once for each preset. */
MUST_CHECK bool source_add_discovery(struct fleet *fleet, const struct discovery_options *options,
                                     struct problem *problem);
