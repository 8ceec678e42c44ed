/* How an A/B job's outputs differ, value by value, which only the worker has both sides for. */
#include <math.h>

#include "daemon/worker/side.h"

static double real_at(const Tensor *tensor, const void *data, int64_t index)
{
    double stored = element_get(tensor->dtype, data, index);
    return dtype_is_quantized(tensor->dtype)
               ? (stored - tensor->quant.zero_point) * tensor->quant.scale
               : stored;
}

static void measure_difference(const Tensor *a, const void *data_a, const Tensor *b,
                               const void *data_b, json_t *target)
{
    int64_t elements = shape_elements(&a->shape), differing = 0;
    double largest = 0, signal = 0, noise = 0;
    for (int64_t i = 0; i < elements; i++) {
        double in_a = real_at(a, data_a, i), in_b = real_at(b, data_b, i);
        signal += isfinite(in_a) ? in_a * in_a : 0;
        if (in_a == in_b || (isnan(in_a) && isnan(in_b)))
            continue;
        double error = isnan(in_a - in_b) ? INFINITY : fabs(in_a - in_b);
        differing++;
        largest = MAX(largest, error);
        noise += error * error;
    }
    json_object_set_new(target, "elements", json_integer(elements));
    json_object_set_new(target, "differing", json_integer(differing));
    json_set_number(target, "max_abs_error", largest);
    json_set_number(target, "snr_db", 10 * log10(signal / noise));
}

json_t *sides_differences(const Side *a, const Side *b)
{
    const Graph *graph_a = side_graph(a), *graph_b = side_graph(b);
    json_t *list = json_array();
    for (int i = 0; i < MIN(graph_a->output_count, graph_b->output_count); i++) {
        const Tensor *of_a = &graph_a->tensors[graph_a->outputs[i]];
        const Tensor *of_b = &graph_b->tensors[graph_b->outputs[i]];
        json_t *entry = json_pack("{s:o}", "name", json_text(of_a->name));
        Shape shown_a = side_shape(a, of_a), shown_b = side_shape(b, of_b);
        if (shape_equal(&of_a->shape, &of_b->shape))
            measure_difference(of_a, outputs_at(&a->outputs, graph_a, i), of_b,
                               outputs_at(&b->outputs, graph_b, i), entry);
        else
            json_object_set_new(entry, "shapes",
                                json_pack("[o,o]", shape_json(&shown_a), shape_json(&shown_b)));
        json_array_append_new(list, entry);
    }
    return list;
}
