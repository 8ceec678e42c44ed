/* Finds the ids of a page of jobs, in a time that hardly grows with the number stored. */
#pragma once

#include "store/store.h"

/* Every filter that is not NULL or 0 must hold. */
typedef struct {
    const char *state, *op, *model, *device, *board, *tag, *workload;
    int64_t suite;
    int64_t since_ms; /* created then or later */
} JobFilter;

/* Only the last page is short. */
typedef struct {
    int64_t *ids;
    int count;
    int64_t next; /* what to pass to get the next page; 0 after the last */
} JobPage;

/* Newest first, from below the id `before`, or with 0 from the top. */
bool store_search_jobs(Store *store, const JobFilter *filter, int64_t before, int limit,
                       JobPage *ret, Error *error);

/* The jobs whose latest change came after `after_seq`, in the order of those changes. */
bool store_changed_jobs(Store *store, const JobFilter *filter, int64_t after_seq, int limit,
                        JobPage *ret, Error *error);

/* Allows `CLEANUP(job_page_done) JobPage page = {0};`. */
static inline void job_page_done_at_exit(JobPage *page)
{
    free(page->ids);
}
