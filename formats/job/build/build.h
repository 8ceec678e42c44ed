/* The steps from a checked job to its graph. */
#pragma once

#include "formats/job/mapped_file.h"
#include "formats/job/request.h"
#include "formats/job/tensors.h"
#include "ops/data/fit/interval.h"

typedef struct {
    Job *job; /* for a `ck` job, the native one */
    const json_t *files;
    BuildDepth depth;
    DType dtype; /* to build in: f32 if the graph is converted afterwards */
    json_t *warnings;
    bool stays_in_f32; /* the conversion is left out */
} Build;

/* The front ends. Their graphs have only the data and scales that a model's file holds. */
bool build_operator(const Build *build, Graph **ret, Error *error);
bool build_network(const Build *build, Graph **ret, Error *error);
bool build_upload(Build *build, Graph **ret, Error *error);
bool build_json_graph(const Build *build, Graph **ret, Error *error);

/* Gives the job the model's own type, or checks that the model can take the job's. */
bool settle_model_dtype(Build *build, const Graph *graph, Error *error);

/* Gives a shape the job's batch size, if it has one. */
bool apply_batch(const Job *job, const Operator *reader, Shape *shape, Error *error);

/* Lets a reshape that was written for another batch size follow the job's. */
void follow_batch(const Job *job, const Graph *graph, Node *node);

/* Each gives tensors what the job's field of that name says. */
bool apply_weights(const Build *build, Graph *graph, Error *error);
bool apply_image(const Build *build, Graph *graph, Error *error);
bool apply_tensors(const Build *build, Graph *graph, Error *error);

void warn_if_not_preprocessed(const Build *build, const Tensor *image_input);

/* Refuses an accuracy job whose samples do not fit its f32 graph. It overwrites the inputs' data.
 */
bool check_samples(const Build *build, Graph *graph, Error *error);

/* The range of each tensor of an f32 graph over the calibration samples, for the caller to free. */
bool measure_ranges(const Build *build, const Graph *graph, const Cancellation *cancellation,
                    Interval **ret, Error *error);

/* Pointers are relative to the tensor's object. */
bool apply_tensor_spec(const Build *build, Graph *graph, int index, const TensorSpec *spec,
                       Error *error);
bool apply_quantization(Graph *graph, int index, const TensorSpec *spec, Error *error);

/* So that it can be filled again. */
void tensor_drop_data(Tensor *tensor);
