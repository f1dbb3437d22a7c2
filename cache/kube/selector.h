/* Kubernetes label selectors. The API server does the matching; this only refuses, at start, one that is
 * malformed or empty, so that a mistake never matches everything. */
#pragma once

#include "auth/base/problem.h"

MUST_CHECK bool selector_check(struct span selector, struct problem *problem);
