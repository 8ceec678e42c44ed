#include "tests/unit/kernels/coverage.h"

#include <string.h>

#include "base/text.h"
#include "kernels/recipe/prelude.h"
#include "ops/operators/linear/recurrent.h"
#include "tests/unit/kernels/random_transformer_jobs.h"

static const Family *const FAMILIES[] = {
#define FAMILY(name) &family_##name,
#include "kernels/families/list.h"
#undef FAMILY
};

/* A plain family has its namesake's types. One that is not listed has the four of a job. */
static unsigned types_of(const Family *family)
{
    static const struct {
        const char *names;
        unsigned types;
    } OTHERS[] = {
        {"conv_winograd recurrent norm attention attention_shared cache_append bicubic",
         FLOAT_TYPES},
        {"packed packed_staged attention_teams", FLOAT_TYPES},
        {"depthwise_dot", CODE_TYPES},
        {"cumsum", FLOAT_TYPES | INTEGER_TYPES},
        {"top_k", ALL_TYPES & ~(1 << DTYPE_I64)},
        {"elementwise copy reduce remap gather search", ALL_TYPES},
    };
    int length = (int)(strlen(family->name) - (family->plain ? strlen("_plain") : 0));
    CLEANUP(free) char *name = must_format("%.*s", length, family->name);
    for (size_t i = 0; i < COUNT_OF(OTHERS); i++)
        if (text_has_word(OTHERS[i].names, name))
            return OTHERS[i].types;
    return JOB_TYPES;
}

static void add_key(json_t *keys, const Family *family, DType dtype, const char *what)
{
    CLEANUP(free) char *key = must_format("%s %s %s", family->name, dtype_name(dtype), what);
    json_object_set_new(keys, key, json_true());
}

/* Whether a family must run this operator in this type. */
static bool is_due(const Family *family, const Operator *op, DType dtype)
{
    if (family == &family_elementwise)
        return (dtype == DTYPE_F32 || dtype == DTYPE_I64 || dtype == DTYPE_BOOL) &&
               row_takes(op, dtype);
    /* Only plain kernels search, or gather single elements. */
    bool needs_plain = op == &op_arg_max || op == &op_arg_min || op == &op_gather_elements;
    if (family->plain != needs_plain || family->build_until || dtype != DTYPE_F32)
        return false;
    for (const Operator *const *listed = family->ops; listed && *listed; listed++)
        if (*listed == op)
            return true;
    return false;
}

/* Options that take a kernel down another path. The halves cover these, beside the operators that
 * f32 covers. */
static const struct {
    const Family *family;
    const char *names[4];
} OPTIONS[] = {
    {&family_matmul, {"4 bits", "8 bits", "zero points", "unpacked"}},
    {&family_attention, {"causal", "masked"}},
    {&family_attention_shared, {"causal", "masked"}},
    {&family_recurrent, {"first state", "cells"}},
};

static void add_options(json_t *keys, const Family *family, const Site *site)
{
    const Node *node = site->node;
    bool packed = node->op == &op_block_matmul, attends = node->op == &op_attention;
    if (node->op == &op_matmul || packed)
        add_key(keys, family, DTYPE_F16,
                !packed                         ? "unpacked"
                : node->params.matrix.bits == 4 ? "4 bits"
                                                : "8 bits");
    if (attends && node->params.attention.causal)
        add_key(keys, family, DTYPE_F16, "causal");
    if ((packed || attends) && node_input(site->graph, node, 3))
        add_key(keys, family, DTYPE_F16, packed ? "zero points" : "masked");
    if (family == &family_recurrent && node_input(site->graph, node, INPUT_STATE))
        add_key(keys, family, DTYPE_F16, "first state");
    if (family == &family_recurrent && node->params.matrix.with_cells)
        add_key(keys, family, DTYPE_F16, "cells");
}

/* The same for the layers of a language model, which is all f32. */
static const struct {
    const Family *family;
    const char *names[9];
} MODEL_OPTIONS[] = {
    {&family_packed_plain, {"twin", "norm"}},
    {&family_packed,
     {"twin", "twin in teams", "norm", "norm of codes", "prepared norm", "prepared norm of codes",
      "8-bit codes", "16-bit codes"}},
    {&family_packed_staged, {"twin", "norm of codes"}},
    {&family_attention_teams, {"whole", "parts", "several queries"}},
};

static void add_model_options(json_t *keys, const Variant *variant, const Site *site)
{
    static const char *const NORMS[2][2] = {{"norm", "norm of codes"},
                                            {"prepared norm", "prepared norm of codes"}};
    const Family *family = variant->family;
    const Knobs *knobs = &variant->knobs;
    if (site_twin(site))
        add_key(keys, family, DTYPE_F32, knobs->split > 1 ? "twin in teams" : "twin");
    if (site_norm(site))
        add_key(keys, family, DTYPE_F32, NORMS[knobs->prepares][knobs->rounded > 0]);
    if (knobs->rounded)
        add_key(keys, family, DTYPE_F32, knobs->rounded == 1 ? "8-bit codes" : "16-bit codes");
    if (family == &family_attention_teams)
        add_key(keys, family, DTYPE_F32, knobs->split > 1 ? "parts" : "whole");
    if (family == &family_attention_teams && knobs->rows > 1)
        add_key(keys, family, DTYPE_F32, "several queries");
}

/* Those that read an image with code of their own, and not only through the prelude. */
static bool is_due_in_images(const Family *family)
{
    return text_has_word("conv_direct depthwise depthwise_dot", family->name);
}

json_t *coverage_of(const Variant *variant, const Site *site)
{
    const Family *family = variant->family;
    DType dtype = site->input->dtype;
    json_t *keys = json_object();
    Recipe recipe = variant_recipe(variant, site);
    /* Once its input is rounded, a product is the same in both float types. */
    add_key(keys, family, variant->knobs.rounded ? DTYPE_F32 : dtype, recipe.arithmetic ?: "");
    recipe_done(&recipe);
    if (is_due_in_images(family) && variant->knobs.image && !site_has_head(site) &&
        is_image(place_of(site, site->node->inputs[0]).buffer.image) &&
        is_image(place_of(site, site->step->output).buffer.image))
        add_key(keys, family, dtype, "images");
    for (int i = 0; i < site->step->node_count; i++) {
        const Operator *op = site->graph->nodes[site->step->nodes[i]].op;
        if (is_due(family, op, dtype))
            add_key(keys, family, dtype, op->name);
    }
    if (dtype == DTYPE_F16 && !family->plain)
        add_options(keys, family, site);
    if (dtype == DTYPE_F32)
        add_model_options(keys, variant, site);
    return keys;
}

static void add_arithmetics(json_t *keys, const Family *family, DType dtype)
{
    bool tiles = text_has_word("conv_direct conv_gemm matrix", family->name);
    bool dots = dtype_is_quantized(dtype) &&
                (tiles || text_has_word("conv_staged depthwise_dot chain", family->name));
    if (!dots)
        add_key(keys, family, dtype, "");
    if (tiles && dtype == DTYPE_F16)
        add_key(keys, family, dtype, "half");
    dots |= dtype == DTYPE_F32 && text_has_word("packed packed_staged", family->name);
    bool staged = family == &family_conv_staged || family == &family_packed_staged;
    /* No GPU with Arm's dot products has fast local memory. */
    for (DotProduct dot = dtype == DTYPE_F32 ? DOT_ARM : DOT_MULTIPLY; dot <= DOT_KHRONOS && dots;
         dot++)
        if (dot == DOT_MULTIPLY || dot == DOT_KHRONOS || !staged)
            add_key(keys, family, dtype, dot_product_name(dot));
}

void coverage_add_wanted(json_t *keys, DType dtype, const char *families, bool images)
{
    for (size_t i = 0; i < COUNT_OF(FAMILIES); i++) {
        const Family *family = FAMILIES[i];
        if (!(types_of(family) >> dtype & 1) ||
            (families && !text_has_word(families, family->name)))
            continue;
        add_arithmetics(keys, family, dtype);
        if (images && is_due_in_images(family))
            add_key(keys, family, dtype, "images");
        for (const Operator *const *op = OPERATORS; *op; op++)
            if (is_due(family, *op, dtype))
                add_key(keys, family, dtype, (*op)->name);
        for (size_t j = 0; j < COUNT_OF(OPTIONS) && dtype == DTYPE_F16; j++)
            for (size_t k = 0; k < COUNT_OF(OPTIONS[j].names); k++)
                if (OPTIONS[j].family == family && OPTIONS[j].names[k])
                    add_key(keys, family, dtype, OPTIONS[j].names[k]);
        for (size_t j = 0; j < COUNT_OF(MODEL_OPTIONS) && dtype == DTYPE_F32; j++)
            for (const char *const *name = MODEL_OPTIONS[j].names; *name; name++)
                if (MODEL_OPTIONS[j].family == family)
                    add_key(keys, family, dtype, *name);
    }
}

const char *coverage_lacks(const json_t *covered, json_t *wanted)
{
    const char *key;
    json_t *ignored;
    json_object_foreach (wanted, key, ignored)
        if (!json_object_get(covered, key))
            return key;
    return NULL;
}
