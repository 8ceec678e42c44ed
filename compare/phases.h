/* A language model's prefill and decode are judged apart, each by its time for a token: a run's
 * time is mostly decoding, and would hide a slower prefill. */
#pragma once

#include "compare/difference.h"

#define PHASE_COUNT 2

/* Members of a result's `llm`. job_time takes them as clocks. */
extern const char *const PHASE_NAMES[PHASE_COUNT];

bool is_phase(const char *clock);

/* The milliseconds for a token. The value is NAN if the result has no such rate. */
Estimate phase_time(const json_t *result, const char *phase);

/* Appends {"name", "a_ms", "b_ms", "ratio", "ci95", "verdict"} to the comparison's "phases",
 * unless either time is NAN. */
void add_phase(json_t *comparison, const char *phase, double a_ms, double b_ms,
               Estimate difference);

/* Adds each phase that both results have. Their variations are as in variation.h. */
void add_phases(json_t *comparison, const json_t *result_a, const json_t *result_b,
                double variation_a, double variation_b);
