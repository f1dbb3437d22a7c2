/* What the libFuzzer targets share. Each defines fuzz_one. */
#pragma once

#include "auth/base/problem.h"
#include "cache/decode/record.h"

#include <string.h>

/* The secret in the seeds. No message may repeat it. */
#define SEED_SECRET "zyxwvutsrqponmlk"

void fuzz_one(struct span input);

#define REQUIRE(condition) ((condition) ? (void)0 : broken_promise(__FILE__, __LINE__, #condition))
_Noreturn void broken_promise(const char *file, int line, const char *condition);

/* UTF-8 with no control character and no secret. */
void require_printable(struct span text);

/* It says something printable, on a line that the input could have. */
void require_explained(const struct problem *problem, struct span input);

/* The record's facts, groups and findings agree with each other. */
void require_consistent(const struct record *secret);

/* A token that Kubernetes would accept, with one extra group and no expiration. */
struct record *seed_record(void);
