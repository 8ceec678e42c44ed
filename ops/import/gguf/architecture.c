#include "ops/import/gguf/architecture.h"

#include <math.h>
#include <stdio.h>

#define MAX_HEAD_DEPTH 1024
#define MAX_HEADS 1024

/* llama.cpp's converter reorders a llama's queries and keys so that neighbours make a pair. */
static const struct {
    const char *name;
    bool interleaved, norms_heads;
} KNOWN[] = {{"llama", .interleaved = true}, {"qwen2"}, {"qwen3", .norms_heads = true}};

/* Reads the keys that start with an architecture's name. */
typedef struct {
    const Gguf *file;
    const char *prefix;
    char key[64];
    Error *error;
} Metadata;

static const char *key_for(Metadata *metadata, const char *name)
{
    snprintf(metadata->key, sizeof metadata->key, "%s.%s", metadata->prefix, name);
    return metadata->key;
}

static bool has(Metadata *metadata, const char *name)
{
    return gguf_value(metadata->file, key_for(metadata, name)) != NULL;
}

static bool read_count(Metadata *metadata, const char *name, int32_t least, int32_t most,
                       int32_t *ret)
{
    int64_t count;
    if (!gguf_integer(metadata->file, key_for(metadata, name), least, most, &count,
                      metadata->error))
        return false;
    *ret = (int32_t)count;
    return true;
}

static bool read_count_if_given(Metadata *metadata, const char *name, int32_t most, int32_t *value)
{
    return !has(metadata, name) || read_count(metadata, name, 1, most, value);
}

static bool read_positive(Metadata *metadata, const char *name, double *ret)
{
    return gguf_number(metadata->file, key_for(metadata, name), ret, metadata->error) &&
           (*ret > 0 || fail(metadata->error, ERROR_INVALID, "%s is %g, and must be above 0",
                             metadata->key, *ret));
}

static bool expect_if_given(Metadata *metadata, const char *name, int32_t implemented)
{
    int32_t given = implemented;
    return (!has(metadata, name) || read_count(metadata, name, 0, INT32_MAX, &given)) &&
           (given == implemented ||
            fail(metadata->error, ERROR_UNSUPPORTED, "%s is %d, and only %d is supported",
                 metadata->key, given, implemented));
}

static bool read_sizes(Metadata *metadata, LanguageArchitecture *a)
{
    int32_t width;
    double epsilon;
    if (!read_count(metadata, "block_count", 1, MAX_NODES, &a->layers) ||
        !read_count(metadata, "embedding_length", 1, INT32_MAX, &width) ||
        !read_count(metadata, "attention.head_count", 1, MAX_HEADS, &a->heads) ||
        !read_positive(metadata, "attention.layer_norm_rms_epsilon", &epsilon))
        return false;
    a->epsilon = (float)MIN(epsilon, 1e30);
    a->cache_heads = a->heads;
    a->depth = width / a->heads;
    if (!read_count_if_given(metadata, "attention.head_count_kv", a->heads, &a->cache_heads) ||
        !read_count_if_given(metadata, "attention.key_length", MAX_HEAD_DEPTH, &a->depth))
        return false;
    if (a->depth < 2 || a->depth > MAX_HEAD_DEPTH || a->depth % 2)
        return fail(metadata->error, ERROR_UNSUPPORTED,
                    "a head has %d elements, and must have an even number up to %d", a->depth,
                    MAX_HEAD_DEPTH);
    return expect_if_given(metadata, "attention.value_length", a->depth) &&
           expect_if_given(metadata, "rope.dimension_count", a->depth) &&
           expect_if_given(metadata, "expert_count", 0);
}

/* As in llama.cpp, a factor with no type is linear. */
static bool read_rope_scaling(Metadata *metadata, LanguageArchitecture *a)
{
    GgufText type = {"linear", sizeof "linear" - 1};
    if (has(metadata, "rope.scaling.type") &&
        !gguf_text(metadata->file, metadata->key, &type, metadata->error))
        return false;
    if (gguf_text_is(type, "none"))
        return true;
    if (!gguf_text_is(type, "linear"))
        return fail(metadata->error, ERROR_UNSUPPORTED, "the RoPE scaling \"%s\" is not supported",
                    gguf_label(type).text);
    const char *name =
        has(metadata, "rope.scaling.factor") ? "rope.scaling.factor" : "rope.scale_linear";
    return !has(metadata, name) || read_positive(metadata, name, &a->rope_stretch);
}

static bool read_rope(Metadata *metadata, LanguageArchitecture *a)
{
    a->rope_base = 10000;
    a->rope_stretch = 1;
    const GgufTensor *factors = a->rope_factors = gguf_tensor(metadata->file, ROPE_FACTORS);
    if (factors &&
        (factors->type != PACKED_F32 || !shape_equal(&factors->shape, &(Shape){1, {a->depth / 2}})))
        return fail(metadata->error, ERROR_INVALID, "tensor \"%s\" must be F32 [%d]", ROPE_FACTORS,
                    a->depth / 2);
    return (!has(metadata, "rope.freq_base") ||
            read_positive(metadata, "rope.freq_base", &a->rope_base)) &&
           read_rope_scaling(metadata, a);
}

bool architecture_read(const Gguf *file, LanguageArchitecture *ret, Error *error)
{
    GgufText name;
    if (!gguf_text(file, "general.architecture", &name, error))
        return false;
    for (size_t i = 0; i < COUNT_OF(KNOWN); i++) {
        if (!gguf_text_is(name, KNOWN[i].name))
            continue;
        Metadata metadata = {file, KNOWN[i].name, .error = error};
        *ret = (LanguageArchitecture){.interleaved = KNOWN[i].interleaved,
                                      .norms_heads = KNOWN[i].norms_heads};
        return read_sizes(&metadata, ret) && read_rope(&metadata, ret);
    }
    return fail(error, ERROR_UNSUPPORTED,
                "the architecture \"%s\" is not supported; llama, qwen2 and qwen3 are",
                gguf_label(name).text);
}

void architecture_rotations(const LanguageArchitecture *a, int32_t context, float *ret)
{
    int32_t pairs = a->depth / 2;
    for (int32_t pair = 0; pair < pairs; pair++) {
        float factor = 1;
        if (a->rope_factors)
            packed_unpack(PACKED_F32, a->rope_factors->bytes + pair * sizeof factor, 1, &factor);
        double frequency = pow(a->rope_base, -(double)pair / pairs) / factor / a->rope_stretch;
        int32_t first = a->interleaved ? 2 * pair : pair;
        int32_t second = first + (a->interleaved ? 1 : pairs);
        for (int32_t position = 0; position < context; position++) {
            float *cosines = ret + (int64_t)position * 2 * a->depth, *sines = cosines + a->depth;
            cosines[first] = cosines[second] = (float)cos(position * frequency);
            sines[second] = (float)sin(position * frequency);
            sines[first] = -sines[second];
        }
    }
}
