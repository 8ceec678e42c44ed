/* Jobs for tests, written with ' in place of ". */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail /* the name is base/error.h's */

#include "formats/job/job.h"

json_t *quoted_json(const char *text);

/* Both fail the test if the job is refused. */
Job *job_built(const char *text, BuildDepth depth, Graph **ret_graph);
Job *job_built_from(const json_t *body, BuildDepth depth, Graph **ret_graph);

void assert_json_is(const json_t *actual, const char *expected);

typedef struct {
    const char *body, *pointer, *cause;
} Refusal;

void assert_error_is(const Refusal *expected, bool accepted, const Error *error);
void assert_jobs_refused(const Refusal *refusals, size_t count);
