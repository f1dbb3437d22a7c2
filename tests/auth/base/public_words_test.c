#include "auth/base/public_words.h"

#include "auth/base/problem.h"
#include "support/heap.h"
#include "support/suite.h"

#define NAME "eu.west-cluster.productionpayments.kubernetesprod01"
#define CONCEALED "eu.west-cluster.[hidden].[hidden]"

/* libc allocates a tree's nodes itself, out of the test heap's reach. */
typedef int comparison(const void *, const void *);
void *real_tsearch(const void *key, void **root, comparison *compare) __asm__("__real_tsearch");
void *wrap_tsearch(const void *key, void **root, comparison *compare) __asm__("__wrap_tsearch");

void *wrap_tsearch(const void *key, void **root, comparison *compare)
{
    if (heap_refuses(HEAP_OWN))
        return NULL;
    return real_tsearch(key, root, compare);
}

static bool is_shown_as(const char *shown)
{
    struct problem problem;
    problem_set(&problem, NAME);
    return span_is(span_of(problem.text), shown);
}

TEST(a_word_is_shown_until_its_last_cluster_has_gone)
{
    EXPECT(public_words_add(NAME));
    EXPECT(public_words_add("prod01.kubernetesprod01"));
    EXPECT(is_shown_as(NAME));
    public_words_remove(NAME);
    EXPECT(is_shown_as("eu.west-cluster.[hidden].kubernetesprod01"));
    public_words_remove("prod01.kubernetesprod01");
    EXPECT(is_shown_as(CONCEALED));
}

static void add_name_short_of_memory(void)
{
    faults_begin();
    bool added = public_words_add(NAME);
    EXPECT(faults_end() != added);
    if (added)
        public_words_remove(NAME);
    EXPECT(is_shown_as(CONCEALED));
}

TEST(a_name_that_could_not_be_added_leaves_no_word_behind)
{
    fail_each_allocation("public words", HEAP_OWN, add_name_short_of_memory);
}
