/* What can be run: operators, models and kernels. */
#include <string.h>

#include "api/admission/submission.h"
#include "api/http/reply.h"
#include "api/routes/devices.h"
#include "api/routes/tables.h"
#include "formats/job/job.h"
#include "store/files/files.h"

static bool list_operators(Request *request, Error *error)
{
    (void)error;
    return reply_json(request, 200, json_pack("{s:o}", "ops", operators_json()));
}

/* A file of any name can be run as a model; the list goes by the usual endings. */
static bool looks_like_model(const char *name)
{
    const char *ending = strrchr(name, '.');
    return ending && (strcasecmp(ending, ".tflite") == 0 || strcasecmp(ending, ".onnx") == 0 ||
                      strcasecmp(ending, ".gguf") == 0);
}

static bool list_models(Request *request, Error *error)
{
    CLEANUP(json_decref) json_t *files = NULL;
    if (!store_list_files(request->api->store, &files, error))
        return false;
    json_t *models = networks_json();
    size_t index;
    json_t *entry;
    json_array_foreach (models, index, entry)
        json_object_set_new(entry, "builtin", json_true());
    json_array_foreach (files, index, entry) {
        const char *name = json_get_string(entry, "name");
        if (!looks_like_model(name))
            continue;
        json_object_set_new(entry, "builtin", json_false());
        json_object_set_new(entry, "example", json_pack("{s:s}", "model", name));
        json_array_append(models, entry);
    }
    return reply_json(request, 200, json_pack("{s:o}", "models", models));
}

/* The arguments go into a job as they came, so nothing reads this. */
typedef struct {
    int32_t batch;
    DType dtype;
    const char *input, *inputs;
} ModelQuery;

static const Field MODEL_FIELDS[] = {
    {"batch", &field_int, offsetof(ModelQuery, batch), "As in a job.", .min = 1, .max = INT32_MAX},
    {"dtype", &field_choice, offsetof(ModelQuery, dtype), "As in a job.", .choices = DTYPE_CHOICES},
    {"input", &field_string, offsetof(ModelQuery, input), "As in a job, in JSON."},
    {"inputs", &field_string, offsetof(ModelQuery, inputs), "As in a job, in JSON."},
    {0},
};

/* What is not JSON stays text, and the job's check then says what it expected. */
static void parse_member(json_t *body, const char *key)
{
    json_t *value = json_loads(json_get_string(body, key), 0, NULL);
    if (value)
        json_object_set_new(body, key, value);
}

static bool reply_inspected(Request *request, Error *error)
{
    (void)error;
    return reply_json(request, 200, json_incref((json_t *)submission_of(request)->answer));
}

static bool get_model(Request *request, Error *error)
{
    CLEANUP(json_decref) json_t *body = json_copy(request->arguments);
    json_object_set_new(body, "model", json_text(request->name));
    parse_member(body, "input");
    parse_member(body, "inputs");
    json_t *site;
    if (!describe_site(request->api, NULL, &site, error))
        return false;
    CLEANUP(json_decref)
    json_t *task = json_pack("{s:s,s:o,s:O}", "kind", "model", "site", site, "body", body);
    return submission_inspect(request, task, true, reply_inspected, error);
}

static bool list_kernels(Request *request, Error *error)
{
    const json_t *device;
    if (!find_device(request->api, request->id_text, &device, error))
        return false;
    CLEANUP(json_decref) json_t *task = json_pack("{s:s,s:O}", "kind", "kernels", "device", device);
    return submission_inspect(request, task, false, reply_inspected, error);
}

const Route CATALOG_ROUTES[] = {
    {"GET", "/v1/ops", list_operators, "listOperators", "List the operators",
     .answers = {{200, "Each with its parameters and an example job.", "OperatorList"}}},
    {"GET", "/v1/models", list_models, "listModels", "List built-in and uploaded models",
     .answers = {{200, "The built-in networks, then the .tflite, .onnx and .gguf files.",
                  "ModelList"}}},
    {"GET", "/v1/models/{name}", get_model, "getModel", "Describe a model without running it",
     QUERY(ModelQuery, MODEL_FIELDS),
     .answers = {{200, "Its inputs, outputs, layers and work.", "Model"}, FILE_HAS_CHANGED}},
    {"GET", "/v1/devices/{id}/kernels", list_kernels, "listKernels",
     "List the kernels that a device offers", .text_id = true, .costly = true,
     .answers = {{200, "Each family in each type, arithmetic and storage, with a job that runs it.",
                  "KernelList"}}},
    {0},
};
