/* The fields of a job, and the descriptions that the API serves. */
#include "formats/job/build/json_graph.h"
#include "formats/job/ck/ck.h"
#include "formats/job/input_shapes.h"
#include "formats/job/request.h"
#include "formats/job/runtime_job.h"
#include "formats/job/tensors.h"
#include "formats/job/user_kernel.h"

bool borrow_json(const Field *field, const json_t *value, void *target, Error *error)
{
    return field_json.read(field, value, target, error);
}

json_t *share_json(const Field *field, const void *source)
{
    return field_json.write(field, source);
}

json_t *any_object_schema(const Field *field)
{
    (void)field;
    return json_pack("{s:s}", "type", "object");
}

static json_t *tags_schema(const Field *field)
{
    (void)field;
    return json_pack("{s:s,s:i,s:{s:s,s:i,s:i}}", "type", "array", "maxItems", MAX_TAGS, "items",
                     "type", "string", "minLength", 1, "maxLength", MAX_TAG_BYTES);
}

#define AT(member) offsetof(Job, member)

const Field JOB_FIELDS[] = {
    {"op", &field_string, AT(op), "An operator of /v1/ops. Give one of op, model, graph and ck."},
    {"model", &field_string, AT(model),
     "A built-in network, or an uploaded .tflite, .onnx or .gguf file."},
    {"graph", JSON_WITH_SCHEMA(json_graph_schema), AT(graph), "A network written as JSON."},
    {"ck", JSON_WITH_SCHEMA(ck_schema), AT(ck), "A ck-nntest program and its variables."},
    {"dtype", &field_choice, AT(dtype),
     "The element type. An uploaded model defaults to its own. i32, i64 and bool are for operators "
     "and graphs.",
     "\"f32\"", .choices = ANY_DTYPE_CHOICES},
    {"layout", &field_choice, AT(layout),
     "The order of the activations' axes. An uploaded model defaults to its own.", "\"nhwc\"",
     .choices = LAYOUT_CHOICES},
    {"input", &field_shape, AT(input), "The shape of the first input, in the layout's order."},
    {"inputs", JSON_WITH_SCHEMA(input_shapes_schema), AT(inputs),
     "Shapes by name, for the inputs that an uploaded model leaves open. A size may be 0."},
    {"batch", &field_int, AT(batch), "Replaces the batch size of the inputs.", .min = 1,
     .max = MAX_BATCH},
    {"params", JSON_WITH_SCHEMA(any_object_schema), AT(params),
     "The parameters of the operator or the built-in network."},
    {"tensors", JSON_WITH_SCHEMA(tensors_schema), AT(tensors),
     "Data and quantization, by tensor. What is left out is generated."},
    {"weights", &field_string, AT(weights), "An uploaded .npz file of weights, by layer name."},
    {"image", &field_string, AT(image), "An uploaded JPEG, PNG or PPM file for the first input."},
    {"preprocess", JSON_WITH_SCHEMA(preprocess_schema), AT(preprocess),
     "How the image's pixels become values: (pixel - mean) * scale."},
    {"labels", &field_string, AT(labels), "An uploaded file with one class name on each line."},
    {"accuracy", &field_accuracy, AT(accuracy),
     "Samples to run in the job's type and in f32, to see what the type loses."},
    {"llm", &field_llm, AT(llm), "With a GGUF model: the tokens to read and to write."},
    {"seed", &field_int64, AT(seed), "Of the generated data.", "42", .min = 0, .max = 0x1p53 - 1},
    {"device", &field_string, AT(device),
     "A device's id. The default is the first GPU, else the first OpenCL device, else cpu."},
    {"tune", &field_choice, AT(tune),
     "How hard to look for the fastest kernels; plain runs the untiled baseline.", "\"quick\"",
     .choices = TUNE_CHOICES},
    {"conv_method", &field_choice, AT(conv_method),
     "How convolutions are computed; layerwise is auto, with a launch for each layer.", "\"auto\"",
     .choices = CONV_METHOD_CHOICES},
    {"storage", &field_choice, AT(storage),
     "Where a device keeps weights and activations; auto leaves it to the tuner.", "\"auto\"",
     .choices = STORAGE_CHOICES},
    {"variant", &field_string, AT(variant),
     "Run this family of kernels wherever it can, such as conv_direct, or conv_direct/m4f1 for "
     "some of its knobs too. It turns tuning off."},
    {"kernel", JSON_WITH_SCHEMA(user_kernel_schema), AT(kernel),
     "Your own OpenCL kernel for op, timed beside the built-in one. It needs "
     "allow_custom_kernels."},
    {"runtime", JSON_WITH_SCHEMA(runtime_request_schema), AT(runtime),
     "How the devices onnxruntime, litert, tflite and llama run the model. Others ignore it."},
    {"measure", &field_object, AT(measure), "How long to measure, and what.", "{}",
     .members = MEASURE_FIELDS},
    {"verify", &field_bool, AT(verify), "Check the output against the reference.", "true"},
    {"profile", &field_bool, AT(profile), "Time each layer, in runs of their own.", "false"},
    {"keep", &field_bool, AT(keep), "Store the tensors for download.", "false"},
    {"versus", JSON_WITH_SCHEMA(any_object_schema), AT(versus),
     "Makes an A/B job: these fields are merged over the job to give side B."},
    {"tags", JSON_WITH_SCHEMA(tags_schema), AT(tags), "Words to find the job by."},
    {"timeout_s", &field_double, AT(timeout_s), "Seconds from start to end, tuning included.",
     "1800", .min = 0.001, .max = MAX_JOB_SECONDS},
    {"budget_ms", &field_double, AT(budget_ms),
     "The longest median time that may ship. A slower job is still done, but fails a gate.",
     .min = 1e-6, .max = 1000.0 * MAX_JOB_SECONDS},
    {"priority", &field_int, AT(priority), "Higher runs sooner.", "0", .min = -1000000,
     .max = 1000000},
    {"lease", &field_string, AT(lease), "The id of the lease to run under."},
    {NULL},
};

json_t *job_schema(void)
{
    json_t *schema = fields_schema(JOB_FIELDS);
    json_object_set_new(schema, "oneOf",
                        json_pack("[{s:[s,s]},{s:[s]},{s:[s]},{s:[s]}]", "required", "op", "input",
                                  "required", "model", "required", "graph", "required", "ck"));
    return schema;
}

static json_t *defaults_of(const json_t *schema)
{
    json_t *defaults = json_object();
    const char *name;
    json_t *property;
    json_object_foreach (json_object_get(schema, "properties"), name, property)
        if (json_object_get(property, "default"))
            json_object_set(defaults, name, json_object_get(property, "default"));
    return defaults;
}

static json_t *catalogue_entry(const char *name, const char *summary, const Field *fields,
                               json_t *example)
{
    json_t *schema = fields_schema(fields);
    return json_pack("{s:s,s:s,s:o,s:o,s:o}", "name", name, "summary", summary, "params", schema,
                     "defaults", defaults_of(schema), "example", example);
}

json_t *operators_json(void)
{
    json_t *list = json_array();
    for (const Operator *const *op = OPERATORS; *op; op++)
        json_array_append_new(list, catalogue_entry((*op)->name, (*op)->summary, (*op)->fields,
                                                    json_loads((*op)->example, 0, NULL)));
    return list;
}

static json_t *tensors_json(const Graph *graph, const int *indices, int count)
{
    json_t *list = json_array();
    for (int i = 0; i < count; i++) {
        const Tensor *tensor = &graph->tensors[indices[i]];
        Shape shape = shape_in_layout(&tensor->shape, tensor_layout(graph, tensor));
        json_t *entry = json_pack("{s:o,s:o,s:s}", "name", json_text(tensor->name), "shape",
                                  shape_json(&shape), "dtype", dtype_name(tensor->dtype));
        if (dtype_is_quantized(tensor->dtype) && tensor->quant.scale > 0) {
            json_object_set_new(entry, "scale", json_number_or_null(tensor->quant.scale));
            json_object_set_new(entry, "zero_point", json_integer(tensor->quant.zero_point));
        }
        json_array_append_new(list, entry);
    }
    return list;
}

static json_t *work_json(Work work)
{
    return json_pack("{s:I,s:I,s:I}", "macs", (json_int_t)work.macs, "params",
                     (json_int_t)work.params, "bytes", (json_int_t)work.bytes);
}

static json_t *layer_json(const Graph *graph, const Node *node)
{
    json_t *inputs = json_array();
    for (int slot = 0; slot < node->input_count; slot++) {
        const Tensor *input = node_input(graph, node, slot);
        json_array_append_new(inputs, json_text(input ? input->name : NULL));
    }
    const Tensor *output = node_output(graph, node);
    Shape shape = shape_in_layout(&output->shape, tensor_layout(graph, output));
    return json_pack("{s:o,s:s,s:o,s:o,s:o,s:s,s:o}", "name", json_text(node->name), "op",
                     node->op->name, "inputs", inputs, "params",
                     params_write(node->op, &node->params, graph->layout), "shape",
                     shape_json(&shape), "dtype", dtype_name(output->dtype), "work",
                     work_json(node_work(graph, node)));
}

json_t *graph_json(const Graph *graph)
{
    json_t *layers = json_array();
    for (int i = 0; i < graph->node_count; i++)
        json_array_append_new(layers, layer_json(graph, &graph->nodes[i]));
    return json_pack("{s:o,s:o,s:o,s:o}", "inputs",
                     tensors_json(graph, graph->inputs, graph->input_count), "outputs",
                     tensors_json(graph, graph->outputs, graph->output_count), "layers", layers,
                     "work", work_json(graph_work(graph)));
}

static json_t *network_json(const Network *network)
{
    json_t *entry = catalogue_entry(network->name, network->summary, network->fields,
                                    json_pack("{s:s}", "model", network->name));
    json_object_set_new(entry, "preprocess", preprocess_json(network->preprocess));
    NetworkParams params;
    CLEANUP(graph_free) Graph *graph = NULL;
    Error error;
    if (network_read_params(network, NULL, &params, &error) &&
        network_build(network, &params, 1, DTYPE_F32, LAYOUT_NHWC, &graph, &error)) {
        json_object_set_new(entry, "inputs", tensors_json(graph, graph->inputs, 1));
        json_object_set_new(entry, "outputs", tensors_json(graph, graph->outputs, 1));
        json_object_set_new(entry, "work", work_json(graph_work(graph)));
    }
    return entry;
}

json_t *networks_json(void)
{
    json_t *list = json_array();
    for (const Network *network = NETWORKS; network->name; network++)
        json_array_append_new(list, network_json(network));
    return list;
}
