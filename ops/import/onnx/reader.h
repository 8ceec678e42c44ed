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
    uint32_t attributes_read;           /* as bits */
    uint32_t outputs_read;              /* by the model, likewise */
    const Onnx__NodeProto *sole_reader; /* of the first output, or NULL */
    bool keeps_sums;                    /* a convolution's */
} OnnxLayer;

typedef bool OnnxConverter(OnnxLayer *layer);

#define ANY_NUMBER MAX_LAYER_OPERANDS

enum {
    RULE_FLOATS = 1 << 0,           /* its first input is a float tensor */
    RULE_SEVERAL_OUTPUTS = 1 << 1,  /* otherwise nothing may read any but the first */
    RULE_FROM_FIRST_OPSET = 1 << 2, /* it meant something else before FIRST_OPSET */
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
    ONNX_ATTENTION_RULES[], ONNX_RECURRENT_RULES[];

const OnnxRule *onnx_find_rule(const char *name); /* or NULL */

/* Converts a layer by another rule, on other inputs. */
bool onnx_convert_as(OnnxLayer *layer, const char *name, Value *inputs, int count, Value *ret);

bool onnx_einsum(OnnxLayer *layer);

/* The indices of the nodes that the outputs need, each after those that it reads from. `maker`
 * gives the node that writes a name, or -1. The caller frees the list. */
typedef int NodeFinder(const void *context, const char *name);
int *onnx_order_nodes(const Onnx__GraphProto *graph, NodeFinder *maker, const void *context,
                      int *ret_count);

/* A scale and a zero point, for all of a tensor, for each index of an axis, or for blocks along it.
 */
typedef struct {
    const Value *scale, *zero_point; /* the second may be NULL */
    int64_t axis, block;
} OnnxQuant;

bool onnx_quantize(Importer *importer, const Value *x, const OnnxQuant *quant, DType dtype,
                   Value *ret);
bool onnx_dequantize(Importer *importer, const Value *x, const OnnxQuant *quant, Value *ret);

/* The same codes in a tensor that has this quantization. */
bool onnx_reinterpret(Importer *importer, const Value *x, Quant quant, Value *ret);

/* NULL where the layer has no such input. */
const Value *onnx_input(const OnnxLayer *layer, int index);

/* Attributes. Asking for one marks it as read, unless it has another type, and a layer with an
 * attribute that was never read is refused. So none can be ignored by oversight. */
const Onnx__AttributeProto *onnx_attribute(OnnxLayer *layer, const char *name,
                                           Onnx__AttributeProto__AttributeType type);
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
