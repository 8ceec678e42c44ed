/* What a result says about its outputs: checksums, statistics, slices and the top classes. */
#include <math.h>
#include <string.h>

#include "compare/slices.h"
#include "daemon/worker/side.h"

#define OUTPUT_ALIGNMENT 8
#define TOP_CLASSES 5
/* A handful of values may all be equal, or at the limits, by chance. */
#define FEWEST_TO_JUDGE 4
#define SATURATED_SHARE 0.5

static const Tensor *output_tensor(const Graph *graph, int index)
{
    return &graph->tensors[graph->outputs[index]];
}

static uint64_t output_offset(const Graph *graph, int index)
{
    uint64_t offset = 0;
    for (int i = 0; i < index; i++)
        offset += ROUND_UP(tensor_bytes(output_tensor(graph, i)), OUTPUT_ALIGNMENT);
    return offset;
}

bool outputs_allocate(const Graph *graph, Outputs *ret, Error *error)
{
    uint64_t size = output_offset(graph, graph->output_count);
    *ret = (Outputs){checked_alloc(size, error), (size_t)size};
    return ret->bytes;
}

void *outputs_at(const Outputs *outputs, const Graph *graph, int index)
{
    return outputs->bytes + output_offset(graph, index);
}

bool outputs_read(Plan *plan, Outputs *ret, Error *error)
{
    const Graph *graph = plan_graph(plan);
    if (!outputs_allocate(graph, ret, error))
        return false;
    for (int i = 0; i < graph->output_count; i++)
        if (!plan_read(plan, graph->outputs[i], outputs_at(ret, graph, i), error))
            return false;
    return true;
}

void outputs_done(Outputs *outputs)
{
    free(outputs->bytes);
    *outputs = (Outputs){0};
}

Shape side_shape(const Side *side, const Tensor *tensor)
{
    return shape_in_layout(&tensor->shape, job_tensor_layout(side->job, side_graph(side), tensor));
}

bool side_reorder(const Side *side, const Tensor *tensor, const void *logical, void **ret_copy,
                  Error *error)
{
    Layout layout = job_tensor_layout(side->job, side_graph(side), tensor);
    *ret_copy = NULL;
    if (layout == LAYOUT_NHWC)
        return true;
    if (!(*ret_copy = checked_alloc(tensor_bytes(tensor), error)))
        return false;
    tensor_to_layout(tensor, layout, logical, *ret_copy);
    return true;
}

/* Of stored values: codes, for the 8-bit types. */
typedef struct {
    double min, max, sum, squares;
    double signed_sum;
    int64_t count, not_finite, at_limits;
} Tally;

static Tally tally(const Tensor *tensor, const void *data)
{
    Tally result = {.min = INFINITY, .max = -INFINITY, .count = shape_elements(&tensor->shape)};
    /* The lowest code is no sign of saturation where it stands for zero, as after a ReLU. */
    bool quantized = dtype_is_quantized(tensor->dtype);
    double highest = quantized ? dtype_max_code(tensor->dtype) : NAN;
    double lowest = quantized ? dtype_min_code(tensor->dtype) : NAN;
    lowest = lowest == tensor->quant.zero_point ? NAN : lowest;
    for (int64_t i = 0; i < result.count; i++) {
        double value = element_get(tensor->dtype, data, i);
        if (!isfinite(value)) {
            result.not_finite++;
            continue;
        }
        result.min = MIN(result.min, value);
        result.max = MAX(result.max, value);
        result.sum += value;
        result.squares += value * value;
        result.signed_sum += position_is_negative(i) ? -value : value;
        result.at_limits += value == highest || value == lowest;
    }
    return result;
}

static json_t *stats_json(const Tally *values)
{
    double finite = (double)(values->count - values->not_finite);
    json_t *stats = json_object();
    json_set_number(stats, "min", values->min);
    json_set_number(stats, "max", values->max);
    json_set_number(stats, "mean", values->sum / finite);
    json_set_number(stats, "rms", sqrt(values->squares / finite));
    json_set_number(stats, "signature", values->signed_sum / sqrt(finite));
    return stats;
}

typedef struct {
    DType dtype;
    const void *data;
} Elements;

static double element_at(const void *context, int64_t index)
{
    const Elements *elements = context;
    return element_get(elements->dtype, elements->data, index);
}

/* Slices are cut in logical order, so that they line up between layouts. */
static json_t *slices_json(const Side *side, const Tensor *tensor, const void *data)
{
    Shape numbers = {tensor->shape.rank};
    for (int axis = 0; axis < numbers.rank; axis++)
        numbers.dims[axis] = axis;
    Shape shown =
        shape_from_layout(&numbers, job_tensor_layout(side->job, side_graph(side), tensor));
    SlicedValues values = {tensor->shape.rank, tensor->shape.dims, shown.dims, element_at,
                           &(Elements){tensor->dtype, data}};
    return slices_summarize(&values, side_graph(side)->output_count);
}

static void warn_of_weak_output(const Tensor *tensor, const Tally *values, json_t *warnings)
{
    double zero = dtype_is_quantized(tensor->dtype) ? tensor->quant.zero_point : 0;
    bool constant = values->min == values->max;
    if (values->not_finite > 0)
        warning_add(warnings, "output_not_finite", "%lld values of output %s are NaN or infinite.",
                    (long long)values->not_finite, tensor->name);
    else if (values->count < FEWEST_TO_JUDGE)
        return;
    else if (constant && values->min == zero)
        warning_add(warnings, "output_all_zero",
                    "Output %s is all zeros, so its checksum proves little.", tensor->name);
    else if ((double)values->at_limits > SATURATED_SHARE * (double)values->count)
        warning_add(warnings, "output_saturated",
                    "%.0f%% of output %s is saturated at the limits of %s, so its checksum proves "
                    "little.",
                    100.0 * (double)values->at_limits / (double)values->count, tensor->name,
                    dtype_name(tensor->dtype));
    else if (constant)
        warning_add(warnings, "output_constant",
                    "Every value of output %s is %g, so its checksum proves little.", tensor->name,
                    values->min);
}

static bool describe_output(const Side *side, int index, bool exact, json_t *list, Error *error)
{
    const Tensor *tensor = output_tensor(side_graph(side), index);
    const void *data = outputs_at(&side->outputs, side_graph(side), index);
    CLEANUP(free) void *reordered = NULL;
    if (!side_reorder(side, tensor, data, &reordered, error))
        return false;
    Digest canonical = digest_of(data, tensor_bytes(tensor));
    Digest served = reordered ? digest_of(reordered, tensor_bytes(tensor)) : canonical;
    Tally values = tally(tensor, data);
    warn_of_weak_output(tensor, &values, side->warnings);

    bool quantized = dtype_is_quantized(tensor->dtype);
    Shape shape = side_shape(side, tensor);
    json_array_append_new(
        list, json_pack("{s:o, s:o, s:s, s:o, s:o, s:s, s:s, s:b, s:o, s:o}", "name",
                        json_text(tensor->name), "shape", shape_json(&shape), "dtype",
                        dtype_name(tensor->dtype), "scale",
                        json_number_or_null(quantized ? tensor->quant.scale : NAN), "zero_point",
                        quantized ? json_integer(tensor->quant.zero_point) : json_null(), "sha256",
                        served.hex, "canonical_sha256", canonical.hex, "exact", exact, "stats",
                        stats_json(&values), "slices", slices_json(side, tensor, data)));
    return true;
}

/* The best class that ranks after (`score`, `index`): a tie goes to the lower index. */
static int64_t next_best(const Tensor *tensor, const void *data, int64_t classes, double score,
                         int64_t index)
{
    int64_t best = -1;
    double best_score = -INFINITY;
    for (int64_t i = 0; i < classes; i++) {
        double value = element_get(tensor->dtype, data, i);
        if ((value < score || (value == score && i > index)) && value > best_score) {
            best = i;
            best_score = value;
        }
    }
    return best;
}

/* Of the batch's first item. */
static json_t *top_classes(const Side *side, int64_t classes)
{
    const Tensor *tensor = output_tensor(side_graph(side), 0);
    Quant quant = dtype_is_quantized(tensor->dtype) ? tensor->quant : (Quant){1, 0};
    json_t *top = json_array();
    double stored = INFINITY;
    int64_t index = -1;
    while (json_array_size(top) < TOP_CLASSES &&
           (index = next_best(tensor, side->outputs.bytes, classes, stored, index)) >= 0) {
        stored = element_get(tensor->dtype, side->outputs.bytes, index);
        json_array_append_new(top, json_pack("{s:I, s:o, s:f}", "index", (json_int_t)index, "label",
                                             json_text(labels_name(side->labels, index)), "score",
                                             quant.scale * (stored - quant.zero_point)));
    }
    return top;
}

/* The scores of one item, if they lie along a single axis; otherwise 0. */
static int64_t class_count(const Tensor *tensor)
{
    const Shape *shape = &tensor->shape;
    int64_t classes = shape_elements(shape) / (shape->rank > 1 ? shape->dims[0] : 1);
    bool holds_scores = dtype_is_float(tensor->dtype) || dtype_is_quantized(tensor->dtype);
    for (int axis = shape->rank > 1; holds_scores && axis < shape->rank; axis++)
        if (shape->dims[axis] == classes)
            return classes;
    return 0;
}

static void add_top_classes(const Side *side, json_t *result)
{
    const Tensor *tensor = output_tensor(side_graph(side), 0);
    int64_t classes = class_count(tensor);
    if (classes == 0) {
        warning_add(side->warnings, "labels_unused",
                    "Output %s is %s %s, not a list of scores, so there are no top classes.",
                    tensor->name, dtype_name(tensor->dtype), shape_text(&tensor->shape).text);
        return;
    }
    labels_fit(side->labels, classes, side->job->labels, side->warnings);
    json_object_set_new(result, "top", top_classes(side, classes));
}

bool side_describe_outputs(const Side *side, json_t *result, Error *error)
{
    CLEANUP(free) bool *exact = exact_tensors(side_graph(side));
    json_t *list = json_array();
    json_object_set_new(result, "outputs", list);
    for (int i = 0; i < side_graph(side)->output_count; i++)
        if (!describe_output(side, i, exact[side_graph(side)->outputs[i]], list, error))
            return false;
    if (side->labels)
        add_top_classes(side, result);
    return true;
}
