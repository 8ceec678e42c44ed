/* The search index. For each term, such as "op=add" or "tag=nightly", it has the set of the jobs
 * that meet it, as bitmaps: once by id and once by `seq`, the two orders in which jobs are listed.
 *
 * With B-trees, two common filters that never meet cost a seek for each job, and an index for each
 * combination of filters is out of reach. Bitmaps rule out 64 jobs an instruction.
 *
 * The sets show the jobs as they were at the setting `indexed_seq`. They lag by a few dozen
 * changes, which spares most commits from writing them; a search reads those jobs themselves. */
#pragma once

#include "store/search/block.h"
#include "store/sql.h"

typedef enum { AXIS_ID, AXIS_SEQ } Axis;

#define TERM_ALL "all"

/* Not a set: in place of each word it has the latest `created_at` among those 64 jobs. */
#define TERM_CREATED "created"

/* The term for one value of a filter; the caller frees it. */
char *index_term(const char *filter, const char *value);

/* Part of every commit: catches up, if the sets lag too far. */
bool store_update_index(Store *store, Error *error);

/* Part of store_open. After an upgrade it indexes every job, in transactions of their own, so that
 * a start that is cut short loses little. */
bool store_open_index(Store *store, Error *error);
