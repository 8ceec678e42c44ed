/* What the parts of the ONNX reader share. */
#pragma once

#include "onnx.pb-c.h"
#include "ops/import/lowering/formula.h"

#define FIRST_OPSET 7
#define LAST_OPSET 29
#define MAX_ATTRIBUTES 32

/* Free the result with onnx__model_proto__free_unpacked. */
bool onnx_unpack(const void *bytes, size_t size, Onnx__ModelProto **ret, Error *error);

const char *onnx_name(Importer *importer, const char *text);

static inline bool onnx_is_named(const char *name)
{
    return name && name[0];
}

const Onnx__TypeProto__Tensor *onnx_tensor_type(const Onnx__ValueInfoProto *info); /* or NULL */
int64_t onnx_stated_size(const Onnx__TensorShapeProto__Dimension *dimension);      /* -1 if open */

/* Of a tensor in the graph; a constant's type may also be double, or of 4 bits. */
bool onnx_type(int64_t code, bool is_constant, DType *ret, Error *error);

/* The value may point into `tensor`. */
bool onnx_constant(Importer *importer, const Onnx__TensorProto *tensor, Value *ret);

typedef struct OnnxRule OnnxRule;

/* One of the file's nodes, while it is converted. */
typedef struct {
    Importer *importer;
    const OnnxRule *rule;
    const Onnx__NodeProto *node;
    int opset;
    Value *inputs; /* an optional one that is left out has no name */
    int input_count;
    Value *outputs;
    int output_count;
    uint32_t attributes_read; /* as bits */
    uint32_t outputs_read;    /* by the model, likewise */
    struct OnnxReader *reader;
    bool keeps_sums; /* a convolution's */
} OnnxLayer;

typedef bool OnnxConverter(OnnxLayer *layer);

#define ANY_NUMBER MAX_LAYER_OPERANDS

enum {
    RULE_FLOATS = 1 << 0,           /* its first input is a float tensor */
    RULE_SEVERAL_OUTPUTS = 1 << 1,  /* otherwise nothing may read any but the first */
    RULE_FROM_FIRST_OPSET = 1 << 2, /* it meant something else before FIRST_OPSET */
    RULE_IN_F32 = 1 << 3,           /* its steps would overflow f16, or lose too much in it */
    RULE_FIRST_PACKED = 1 << 4,     /* that input may be packed weights; others are unpacked */
    RULE_SECOND_PACKED = 1 << 5,
};

struct OnnxRule {
    const char *name; /* after its domain and a dot, unless that is the default one */
    OnnxConverter *convert;
    int min_inputs, max_inputs;
    unsigned flags;

    /* For converters that serve several. */
    const Operator *op, *before, *after;
    const char *inner; /* the rule that this one wraps */
};

/* Each list ends with a NULL name. */
extern const OnnxRule ONNX_WINDOW_RULES[], ONNX_RESIZE_RULES[], ONNX_ELEMENT_RULES[],
    ONNX_PRODUCT_RULES[], ONNX_NORM_RULES[], ONNX_REDUCTION_RULES[], ONNX_SHAPE_RULES[],
    ONNX_INDEX_RULES[], ONNX_CONSTANT_RULES[], ONNX_QUANTIZATION_RULES[], ONNX_INTEGER_RULES[],
    ONNX_ATTENTION_RULES[], ONNX_RECURRENT_RULES[], ONNX_PACKED_RULES[], ONNX_FUSED_RULES[],
    ONNX_FUSED_ATTENTION_RULES[];

const OnnxRule *onnx_find_rule(const char *name); /* or NULL */

/* Converts a layer by another rule, on other inputs. */
bool onnx_convert_as(OnnxLayer *layer, const char *name, Value *inputs, int count, Value *ret);

/* Converters that have a file of their own. */
OnnxConverter onnx_einsum, onnx_grid_sample;

/* The operator takes a weight and a bias for each index of its last axis. Either may be NULL. */
Value onnx_normalized(Formula *f, const Operator *op, const Params *params, Value x,
                      const Value *weights, const Value *bias);

/* The floats of a product of codes. The operands are MatMulIntegerToFloat's. */
Value onnx_scaled_product(Formula *f, OnnxLayer *layer, const Value operands[7]);

/* `lengths` is [batch]. Reverses the first so many steps of each sequence of [steps, batch, ...].
 */
Value onnx_reversed_sequences(Formula *f, Value x, Value lengths);

/* Writes `update` into `cache` along an axis, for each sample from its own start on. */
Value onnx_updated_cache(Formula *f, Value cache, Value update, Value starts, int axis, bool wraps);

/* Converts a graph that takes its operands from outside by name. Its outputs become the layer's. */
bool onnx_read_branch(OnnxLayer *layer, const Onnx__GraphProto *branch);

/* A scale and a zero point for a whole tensor, for each index of an axis, or for its blocks. */
typedef struct {
    const Value *scale, *zero_point; /* the second may be NULL */
    int64_t axis, block;
} OnnxQuant;

bool onnx_quantize(Importer *importer, const Value *x, const OnnxQuant *quant, DType dtype,
                   Value *ret);

/* A constant matrix that has blocks along an axis stays packed. */
bool onnx_can_pack(const Value *x, const OnnxQuant *quant);
bool onnx_pack(Importer *importer, const Value *x, const OnnxQuant *quant, Value *ret);
bool onnx_dequantize(Importer *importer, const Value *x, const OnnxQuant *quant, Value *ret);

/* NULL where the layer has no such input. */
const Value *onnx_input(const OnnxLayer *layer, int index);

/* Attributes. Asking for one marks it as read, unless it has another type, and a layer with an
 * attribute that was never read is refused. So none can be ignored by oversight. */
const Onnx__AttributeProto *onnx_attribute(OnnxLayer *layer, const char *name,
                                           Onnx__AttributeProto__AttributeType type);
#define ONNX_ATTRIBUTE(layer, name, type)                                                          \
    onnx_attribute(layer, name, ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__##type)
int64_t onnx_integer(OnnxLayer *layer, const char *name, int64_t fallback);
float onnx_real(OnnxLayer *layer, const char *name, float fallback);
const char *onnx_text(OnnxLayer *layer, const char *name, const char *fallback);
bool onnx_check_attributes(const OnnxLayer *layer);

static inline bool onnx_output_is_read(const OnnxLayer *layer, int index)
{
    return layer->outputs_read >> index & 1;
}

/* A text attribute that is one of some choices; the first is the default. */
bool onnx_choice(OnnxLayer *layer, const char *name, const Choice *choices, int *ret);

/* Refuses a layer that has one of its inputs from `first` to before `end`. */
bool onnx_forbid_inputs(const OnnxLayer *layer, int first, int end);

/* Refuses any other value than `only`. */
bool onnx_require(OnnxLayer *layer, const char *name, int64_t only);
bool onnx_refuse_text(const OnnxLayer *layer, const char *name, const char *text);

/* A list that is an attribute in some opsets and the input `index` in others; -1 if it never is. */
typedef struct {
    bool given;
    int count;
    int64_t values[MAX_LAYER_OPERANDS];
} OnnxList;

bool onnx_list(OnnxLayer *layer, const char *name, int index, OnnxList *ret);

/* Between N,C,H,W or N,C,W, and the N,H,W,C of the graph's operators. */
bool onnx_to_image(Importer *importer, const Value *x, Value *ret);
bool onnx_from_image(Importer *importer, const Value *image, int rank, Value *ret);
