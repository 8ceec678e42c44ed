#include "kernels/tuner/choice.h"

#include <stdio.h>
#include <string.h>

#include "kernels/device.h"

/* Everything that bears on which variants there are and how fast they run. */
static json_t *signature_of(const Site *site, ConvMethod method)
{
    const Node *node = site->node;
    json_t *params = fields_write(node->op->fields, &node->params);
    json_object_del(params, "activation");
    json_object_del(params, "bias");
    json_t *inputs = json_array();
    for (int slot = 0; slot < node->input_count; slot++) {
        const Tensor *input = node_input(site->graph, node, slot);
        if (input && input->role != ROLE_BIAS)
            json_array_append_new(
                inputs, json_pack("[s,o,b,b]", dtype_name(input->dtype), shape_json(&input->shape),
                                  input->kind == TENSOR_CONSTANT,
                                  input->role == ROLE_WEIGHTS && input->quant.zero_point));
    }
    return json_pack("[s,o,o,s,i,i,b,b]", kernel_source_hash(), params, inputs,
                     choice_name(LAYOUT_CHOICES, site->layout),
                     node->op == &op_conv2d ? (int)method : 0, site->inputs_in_place,
                     (site->first_channel | site->total_channels) % 16 == 0,
                     node->params.weights_chw);
}

static void make_key(NodeChoice *choice, ConvMethod method)
{
    const Site *site = &choice->site;
    CLEANUP(json_decref) json_t *signature = signature_of(site, method);
    CLEANUP(free) char *text = json_dumps(signature, JSON_COMPACT | JSON_SORT_KEYS);
    snprintf(choice->key, sizeof choice->key, "%s %s %s %.16s", site->node->op->name,
             dtype_name(site->input->dtype), shape_text(&site->input->shape).text,
             digest_of(text, strlen(text)).hex);
}

typedef struct {
    uint64_t constants, scratch;
} Allowance;

static bool variant_fits(const Variant *variant, const Site *site, Allowance allowance)
{
    Recipe recipe = variant_recipe(variant, site);
    RecipeMemory memory = recipe_memory(&recipe);
    bool fits = memory.constants <= allowance.constants &&
                memory.scratch[0] + memory.scratch[1] <= allowance.scratch &&
                memory.largest <= MIN(site->device->max_allocation, (uint64_t)INT32_MAX);
    for (int i = 0; i < recipe.launch_count && fits; i++) {
        Geometry geometry;
        Error ignored;
        fits = geometry_of(site->device, &recipe.launches[i], (GroupShape){0},
                           site->device->max_group, &geometry, &ignored);
    }
    recipe_done(&recipe);
    return fits;
}

static int count_with_method(const Variants *variants, ConvMethod method)
{
    int count = 0;
    for (int i = 0; i < variants->count; i++)
        count += variants->items[i].family->method == method;
    return count;
}

static void keep_fitting(NodeChoice *choice, TuneMode tune, Allowance allowance)
{
    int kept = 0;
    for (int i = 0; i < choice->variants.count; i++) {
        const Variant *variant = &choice->variants.items[i];
        if (variant->family->plain ||
            (tune != TUNE_PLAIN && variant_fits(variant, &choice->site, allowance)))
            choice->variants.items[kept++] = *variant;
    }
    choice->variants.count = kept;
}

static void keep_method(Variants *variants, ConvMethod method)
{
    int kept = 0;
    for (int i = 0; i < variants->count; i++)
        if (variants->items[i].family->method == method)
            variants->items[kept++] = variants->items[i];
    variants->count = kept;
}

static void move_to_front(Variants *variants, ConvMethod method)
{
    for (int i = 0; i < variants->count; i++) {
        Variant variant = variants->items[i];
        if (variant.family->method != method || variant.family->plain)
            continue;
        memmove(&variants->items[1], &variants->items[0], i * sizeof variant);
        variants->items[0] = variant;
        return;
    }
}

static bool apply_method(NodeChoice *choice, const Constraints *constraints, Error *error)
{
    ConvMethod method = constraints->conv_method;
    if (method != CONV_AUTO && count_with_method(&choice->variants, method)) {
        keep_method(&choice->variants, method);
        return true;
    }
    choice->fell_back = method != CONV_AUTO;
    if (choice->fell_back && constraints->method_required)
        return fail_at(error, ERROR_UNSUPPORTED, "/conv_method",
                       "conv_method %s cannot run layer %s: %s",
                       choice_name(CONV_METHOD_CHOICES, method), choice->site.node->name,
                       constraints->tune == TUNE_PLAIN ? "the plain kernel is a direct one"
                       : method == CONV_WINOGRAD
                           ? "it takes float types, 3x3 or 5x5 kernels with constant weights, "
                             "stride 1, no dilation and no groups, and room for its scratch memory"
                           : "it takes constant weights, and room for its scratch memory");
    if (constraints->tune == TUNE_OFF)
        move_to_front(&choice->variants, choice->site.device->architecture == ARCHITECTURE_BIFROST
                                             ? CONV_DIRECT
                                             : CONV_GEMM);
    return true;
}

static uint64_t constant_bytes(const Graph *graph, const Node *node)
{
    uint64_t bytes = 0;
    for (int slot = 0; slot < node->input_count; slot++) {
        const Tensor *input = node_input(graph, node, slot);
        if (input && input->kind == TENSOR_CONSTANT)
            bytes += tensor_bytes(input);
    }
    return bytes;
}

bool choices_for(const Traits *device, const Graph *graph, const Placement *placement,
                 const Constraints *constraints, NodeChoice **ret, Error *error)
{
    double all_constants = 1;
    for (int i = 0; i < graph->node_count; i++)
        all_constants += (double)constant_bytes(graph, &graph->nodes[i]);

    NodeChoice *choices = must_calloc(graph->node_count, sizeof *choices);
    for (int i = 0; i < graph->node_count; i++) {
        NodeChoice *choice = &choices[i];
        choice->site = site_of(device, graph, placement, i);
        if (placement->absorbed[i])
            continue;
        /* Half of what is spare is for scratch. The rest is for weights that grow in repacking. */
        const Node *node = choice->site.node;
        uint64_t own = constant_bytes(graph, node), half = constraints->spare_bytes / 2;
        uint64_t growth = (uint64_t)((double)half * ((double)own / all_constants));
        choice->variants = variants_for(&choice->site);
        keep_fitting(choice, constraints->tune, (Allowance){own + growth + (1u << 20), half});
        make_key(choice, constraints->conv_method);
        bool usable =
            (choice->variants.count > 0 ||
             fail(error, ERROR_UNSUPPORTED, "no OpenCL kernel runs layer %s (%s on %s %s)",
                  node->name, node->op->name, dtype_name(choice->site.input->dtype),
                  shape_text(&choice->site.input->shape).text)) &&
            (node->op != &op_conv2d || apply_method(choice, constraints, error));
        if (!usable) {
            choices_free(choices, graph->node_count);
            return false;
        }
    }
    *ret = choices;
    return true;
}

void choices_free(NodeChoice *choices, int count)
{
    for (int i = 0; choices && i < count; i++) {
        free(choices[i].variants.items);
        json_decref(choices[i].record);
    }
    free(choices);
}

json_t *record_new(const char *variant, GroupShape shape, const Traits *device, TuneMode tune,
                   double ms)
{
    return json_pack("{s:s,s:i,s:i,s:i,s:s,s:o}", "variant", variant, "group_size", shape.size,
                     "group_width", shape.width, "max_group", device->max_group, "tune",
                     choice_name(TUNE_CHOICES, tune), "ms", json_number_or_null(ms));
}

int record_number(const json_t *record, const char *key)
{
    return (int)CLAMP(json_get_number(record, key, 0), 0, 1 << 20);
}

bool record_applies(const json_t *record, const Traits *device, TuneMode tune)
{
    return record_number(record, "max_group") == device->max_group &&
           (tune != TUNE_FULL || strcmp(json_get_string(record, "tune"), "full") == 0);
}

bool choice_follow(NodeChoice *choice, json_t *record, TuneMode tune)
{
    if (!record_applies(record, choice->site.device, tune))
        return false;
    int found = variants_find(&choice->variants, json_get_string(record, "variant"));
    if (found < 0)
        return false;
    choice->chosen = found;
    choice->shape =
        (GroupShape){record_number(record, "group_size"), record_number(record, "group_width")};
    json_decref(choice->record);
    choice->record = json_incref(record);
    return true;
}

json_t *choice_record(const NodeChoice *choice, TuneMode tune, double ms)
{
    return record_new(variant_name(&choice->variants.items[choice->chosen]).text, choice->shape,
                      choice->site.device, tune, ms);
}

bool choice_is_tunable(const NodeChoice *choice)
{
    return choice->variants.count > 0 && !choice->variants.items[0].family->plain;
}
