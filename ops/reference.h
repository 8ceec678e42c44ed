/* Runs graphs on the host, with the operators' reference arithmetic. */
#pragma once

#include "ops/operator.h"

/* Asked between pieces of slow work; a true answer ends the work with ERROR_CANCELLED. */
typedef struct {
    bool (*is_cancelled)(void *context); /* may be NULL */
    void *context;
} Cancellation;

bool cancellation_check(const Cancellation *cancellation, Error *error);

bool reference_run_node(const Evaluation *evaluation, Error *error);

/* Runs the graph on its inputs' data, freeing each intermediate tensor after its last use.
 * `ret_outputs` has a place for each of the graph's outputs; the caller frees them. */
bool reference_run_graph(const Graph *graph, int threads, const Cancellation *cancellation,
                         void **ret_outputs, Error *error);

/* Is shown a tensor's data, which is valid during the call. A false answer ends the run. */
typedef struct {
    bool (*see)(void *context, int tensor, const void *data, Error *error);
    void *context;
} Observer;

/* Runs the graph likewise, and shows each input and constant output, and then each node's result.
 */
bool reference_observe_graph(const Graph *graph, int threads, const Cancellation *cancellation,
                             const Observer *observer, Error *error);
