/* A job on the device `llama`, which llama.cpp's own benchmark program runs and times. */
#pragma once

#include "daemon/worker/worker.h"
#include "formats/job/job.h"

/* Sets the answer's "result" and "samples". The result's warnings start with `warnings`. */
bool llama_job_run(Worker *worker, Job *job, const json_t *files, json_t *warnings, json_t *answer,
                   Error *error);
