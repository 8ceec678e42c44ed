#include "kernels/tuner/choice.h"

#include <stdio.h>
#include <string.h>

#include "base/sha256.h"
#include "kernels/device.h"
#include "kernels/tuner/named.h"

void make_key(const char *what, const Tensor *input, json_t *facts, char ret_key[160])
{
    CLEANUP(free) char *text = json_dumps(facts, JSON_COMPACT | JSON_SORT_KEYS);
    json_decref(facts);
    snprintf(ret_key, 160, "%s %s %s %.16s", what, dtype_name(input->dtype),
             shape_text(&input->shape).text, digest_of(text, strlen(text)).hex);
}

static bool has_methods(const Variants *variants)
{
    return variants->items[variants->count - 1].family->method != CONV_AUTO;
}

/* The facts hashed into a step's tuning key: everything that affects which variants exist and how
 * fast they run. The step's head, tail and views are represented by the preludes of its first
 * variant. */
static json_t *signature_of(const StepChoice *choice, ConvMethod method)
{
    const Site *site = &choice->site;
    const Node *node = site->node;
    json_t *params = fields_write(node->op->fields, &node->params), *inputs = json_array();
    json_object_del(params, "activation");
    json_object_del(params, "bias");
    for (int slot = 0; slot < node->input_count; slot++) {
        const Tensor *input = node_input(site->graph, node, slot);
        if (input && input->role != ROLE_BIAS)
            json_array_append_new(
                inputs, json_pack("[s,o,b,b]", dtype_name(input->dtype), shape_json(&input->shape),
                                  input->kind == TENSOR_CONSTANT,
                                  input->role == ROLE_WEIGHTS && input->quant.zero_point));
    }
    KernelSources sources = {0};
    variant_sources(&choice->variants.items[0], site, &sources);
    for (int i = 0; i < sources.count; i++)
        json_array_append_new(inputs, json_string(sources.items[i].prelude));
    sources_done(&sources);
    return json_pack("[s,o,o,b,i,i]", kernel_source_hash(), params, inputs, site->planar,
                     (int)choice->weights, has_methods(&choice->variants) ? (int)method : 0);
}

static bool recipe_fits(const Traits *device, const Recipe *recipe, Allowance allowance)
{
    RecipeMemory memory = recipe_memory(recipe);
    bool fits = memory.constants <= allowance.constants &&
                memory.scratch[0] + memory.scratch[1] <= allowance.scratch &&
                memory.largest <= MIN(device->max_allocation, (uint64_t)INT32_MAX);
    for (int i = 0; i < recipe->launch_count && fits; i++) {
        Geometry geometry;
        Error ignored;
        fits = geometry_of(device, &recipe->launches[i], (GroupShape){0}, device->max_group,
                           &geometry, &ignored);
    }
    return fits;
}

bool choice_allows(const StepChoice *choice, int index)
{
    const Variant *variant = &choice->variants.items[index];
    const Site *site = &choice->site;
    Recipe recipe = variant_recipe(variant, site);
    bool allowed =
        recipe_suits_images(site->device, &recipe) &&
        (variant->family->plain || recipe_fits(site->device, &recipe, choice->allowance));
    recipe_done(&recipe);
    return allowed;
}

/* Images are never chosen on a CPU, whose driver only emulates them. */
bool may_choose_images(const Traits *device, const PlanOptions *options)
{
    return options->storage == STORAGE_AUTO && has_images(device) &&
           device->architecture != ARCHITECTURE_CPU &&
           (options->tune == TUNE_QUICK || options->tune == TUNE_FULL);
}

/* Quick tuning tries images only on a Mali. Other GPUs read buffers and images through the same
 * cache, so images rarely win there. */
bool tries_images(const Traits *device, TuneMode tune)
{
    return is_mali(device) || tune == TUNE_FULL;
}

void choice_drop_images(StepChoice *choice)
{
    Variants *variants = &choice->variants;
    int kept = 0;
    for (const Variant *each = variants->items; each < variants->items + variants->count; each++)
        if (!each->knobs.image)
            variants->items[kept++] = *each;
    variants->count = kept;
}

/* For each convolution method that has image variants, drops its buffer variants, except the plain
 * kernel. */
static void drop_buffers(Variants *variants)
{
    unsigned methods = 0;
    int kept = 0;
    for (const Variant *each = variants->items; each < variants->items + variants->count; each++)
        methods |= (unsigned)each->knobs.image << each->family->method;
    for (const Variant *each = variants->items; each < variants->items + variants->count; each++)
        if (each->knobs.image || each->family->plain || !(methods >> each->family->method & 1))
            variants->items[kept++] = *each;
    variants->count = kept;
}

static void list_variants(StepChoice *choice, const PlanOptions *options)
{
    const Site *site = &choice->site;
    bool forced = options->storage == STORAGE_IMAGE;
    choice->variants = variants_for(site);
    int in_buffers = choice->variants.count;
    /* A Mali's texture unit works beside its load/store unit, so there images are tried first. */
    double factor = is_mali(site->device) ? 0.95 : 1.2;
    if (forced || may_choose_images(site->device, options))
        variants_add_image_twins(&choice->variants, site, forced ? 1 : factor);
    choice->weights = choice->variants.count == in_buffers ? STORAGE_BUFFER : options->storage;
    if (options->variant && choice_keep_named(choice, options->variant, forced))
        return;
    if (forced)
        drop_buffers(&choice->variants);
}

/* Makes the first allowed variant of a method, or of any with CONV_AUTO, the default. */
static bool put_first(StepChoice *choice, ConvMethod method, bool may_be_plain)
{
    Variant *items = choice->variants.items;
    for (int i = 0; i < choice->variants.count; i++) {
        Variant variant = items[i];
        if ((method != CONV_AUTO && variant.family->method != method) ||
            (variant.family->plain && !may_be_plain) || !choice_allows(choice, i))
            continue;
        if (variant.family->plain) {
            items[0] = variant;
            choice->variants.count = 1;
            return true;
        }
        memmove(&items[1], &items[0], i * sizeof variant);
        items[0] = variant;
        return true;
    }
    return false;
}

static void keep_only(Variants *variants, ConvMethod method, bool plain)
{
    int kept = 0;
    for (const Variant *each = variants->items; each < variants->items + variants->count; each++)
        if (plain ? each->family->plain : each->family->method == method)
            variants->items[kept++] = *each;
    variants->count = kept;
}

static bool choose_default(StepChoice *choice, const PlanOptions *options, Error *error)
{
    const Site *site = &choice->site;
    if (choice->variants.count == 0)
        return fail(error, ERROR_UNSUPPORTED, "no OpenCL kernel runs layer %s (%s on %s %s)",
                    site->node->name, site->node->op->name, dtype_name(site->input->dtype),
                    shape_text(&site->input->shape).text);
    ConvMethod method = options->conv_method == CONV_LAYERWISE ? CONV_AUTO : options->conv_method;
    make_key(site->node->op->name, site->input, signature_of(choice, method), choice->key);
    if (choice->named)
        return true;
    if (options->tune == TUNE_PLAIN)
        keep_only(&choice->variants, CONV_AUTO, true);
    if (!has_methods(&choice->variants))
        return put_first(choice, CONV_AUTO, true);

    if (method != CONV_AUTO && put_first(choice, method, true)) {
        keep_only(&choice->variants, method, false);
        return true;
    }
    choice->fell_back = method != CONV_AUTO;
    if (choice->fell_back && options->method_required)
        return fail_at(error, ERROR_UNSUPPORTED, "/conv_method",
                       "conv_method %s cannot run layer %s: %s",
                       choice_name(CONV_METHOD_CHOICES, method), site->node->name,
                       options->tune == TUNE_PLAIN ? "the plain kernel is a direct one"
                       : method == CONV_WINOGRAD
                           ? "it takes float types, 3x3 or 5x5 kernels with constant weights, "
                             "stride 1, no dilation and no groups, and room for its scratch memory"
                           : "it takes constant weights, and room for its scratch memory");
    method = site->device->architecture == ARCHITECTURE_BIFROST ? CONV_DIRECT : CONV_GEMM;
    return (options->tune == TUNE_OFF && put_first(choice, method, false)) ||
           put_first(choice, CONV_AUTO, true);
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

bool choices_for(const Traits *device, const Program *program, const PlanOptions *options,
                 uint64_t spare_bytes, StepChoice **ret, Error *error)
{
    const Graph *graph = program->graph;
    double all_constants = 1;
    for (int i = 0; i < graph->node_count; i++)
        all_constants += (double)constant_bytes(graph, &graph->nodes[i]);

    StepChoice *choices = must_calloc(program->step_count, sizeof *choices);
    for (int i = 0; i < program->step_count; i++) {
        StepChoice *choice = &choices[i];
        choice->site = site_of(device, program, i);
        if (choice->site.step->is_view)
            continue;
        /* Half of what is spare is for scratch. The rest is for weights that grow in repacking. */
        const Node *twin = site_twin(&choice->site);
        uint64_t own = constant_bytes(graph, choice->site.node), half = spare_bytes / 2;
        own += twin ? constant_bytes(graph, twin) : 0;
        uint64_t growth = (uint64_t)((double)half * ((double)own / all_constants));
        choice->allowance = (Allowance){own + growth + (1U << 20), half};
        list_variants(choice, options);
        if (!choose_default(choice, options, error)) {
            choices_free(choices, program->step_count);
            return false;
        }
    }
    *ret = choices;
    return true;
}

void choices_free(StepChoice *choices, int count)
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

bool choice_follow(StepChoice *choice, json_t *record, TuneMode tune)
{
    if (!record_applies(record, choice->site.device, tune))
        return false;
    int found = variants_find(&choice->variants, json_get_string(record, "variant"));
    if (found < 0 || !choice_allows(choice, found))
        return false;
    choice->chosen = found;
    choice->shape =
        (GroupShape){record_number(record, "group_size"), record_number(record, "group_width")};
    json_decref(choice->record);
    choice->record = json_incref(record);
    return true;
}

bool choice_is_tunable(const StepChoice *choice)
{
    return choice->variants.count > 0 && !choice->variants.items[0].family->plain;
}
