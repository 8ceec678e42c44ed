/* The built-in networks. Their layer names key generated and uploaded weights, so they are fixed.
 */
#pragma once

#include "ops/data/preprocess.h"
#include "ops/graph.h"

typedef struct {
    float multiplier;   /* of every layer's channels */
    int32_t resolution; /* the input's height and width */
} NetworkParams;

typedef struct Definition Definition;

typedef struct {
    const char *name;
    const char *summary;
    int32_t resolution, channels; /* of the input */
    const Field *fields;          /* over NetworkParams */
    const Preprocess *preprocess; /* what its published weights expect */
    int (*define)(Definition *net, int input, const NetworkParams *params); /* gives the logits */
} Network;

extern const Network NETWORKS[]; /* ends with a NULL name */

/* In any letter case; NULL if there is none. */
const Network *network_find(const char *name);

/* A NULL `object` gives the defaults. */
bool network_read_params(const Network *network, const json_t *object, NetworkParams *ret,
                         Error *error);

/* The graph has the input "input" and the output "output", and neither data nor scales. */
bool network_build(const Network *network, const NetworkParams *params, int32_t batch, DType dtype,
                   Layout layout, Graph **ret, Error *error);
