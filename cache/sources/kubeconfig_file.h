/* A cluster from a kubeconfig file, followed together with the files that it names. */
#pragma once

#include "cache/fleet.h"

/* Loads in the background; a bad file makes a cluster that fails. NULL when memory has run out. */
MUST_CHECK struct follower *kubeconfig_file_follow(struct fleet *fleet, const char *name, const char *path);

/* For follower types whose load gives an endpoint. A NULL path is the cluster that this pod runs in. */
MUST_CHECK void *kubeconfig_file_load(const char *path, struct file_set *files, struct problem *problem);
void kubeconfig_file_discard(void *endpoint);
