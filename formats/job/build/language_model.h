/* A job on a GGUF file. */
#pragma once

#include "formats/job/build/build.h"

/* The graph takes over the file's mapping. Its inputs are given the prompt's last chunk. */
bool build_language_model(const Build *build, MappedFile *file, Graph **ret, Error *error);

/* Some of the tokens that a job reads: those of its depth, and then its prompt. */
void job_read_tokens(const Job *job, int32_t vocabulary, int32_t first, int32_t count,
                     int32_t *ret);
