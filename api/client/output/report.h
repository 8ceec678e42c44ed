/* Jobs, as the API serves them, in each format. These add to the output's text. */
#pragma once

#include "api/client/output/output.h"

/* An array of jobs. As JSON it is {"jobs":[...]}. */
void report_jobs(Output *output, const json_t *jobs);

/* One job, in more detail where the format has room for it. As JSON it is the job itself. */
void report_job(Output *output, const json_t *job);

/* A suite and its jobs. As JSON it is the suite, with the member "jobs". */
void report_suite(Output *output, const json_t *suite, const json_t *jobs);
