/* Connects a session's inputs and outputs with a graph's. `port_of` gives, for each of those
 * tensors, its index among the session's inputs or outputs. */
#pragma once

#include "daemon/runtimes/runtime.h"
#include "formats/job/job.h"

bool ports_match(const Session *session, const Graph *graph, int *ret_port_of, Error *error);

/* Gives every input its whole shape: the graph's if it has that input, and otherwise the job's. */
bool ports_settle_inputs(Session *session, const Job *job, const Graph *graph, const int *port_of,
                         Error *error);

/* Fails unless the port and the tensor have the same type and number of elements. */
bool port_check(const Port *port, const Graph *graph, int tensor, Error *error);

/* For a model that was not imported, each adds a tensor for every port that has elements. */
bool ports_add_inputs(const Session *session, Graph *graph, int *ret_port_of, Error *error);
bool ports_add_outputs(const Session *session, Graph *graph, int *ret_port_of, json_t *warnings,
                       Error *error);
