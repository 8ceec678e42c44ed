/* llama.cpp's own benchmark program: its command line, and the JSON that it prints. */
#pragma once

#include "base/json.h"
#include "daemon/runtimes/llama/program.h"

/* One row of its table. Either `prompt` or `generate` is 0. */
typedef struct {
    const char *model; /* a path */
    int prompt, generate, depth;
    int runs, threads;
    bool warms_up, is_on_cpu;
    json_t *options; /* {long option without its dashes: value} */
} LlamaTest;

/* Checks that the program runs, and takes the options that a test needs. */
bool llama_bench_check(const char *program, Error *error);

/* Gives the test's entry in its JSON, whose "samples_ns" has a time above 0 for each run. `call`
 * says how to watch it, and its words are not read. */
bool llama_bench_run(const char *program, const LlamaTest *test, ProgramCall call, json_t **ret,
                     Error *error);

/* Whether a line of its progress says that a timed run is under way, and if so, which. */
bool llama_bench_is_timing(const char *line, int *ret_run);
