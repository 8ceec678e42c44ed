/* What the parts of the ONNX reader share. */
#pragma once

#include "onnx.pb-c.h"
#include "ops/import/lowering/lower.h"

#define FIRST_OPSET 7
#define LAST_OPSET 21
#define MAX_ATTRIBUTES 32

/* Free the result with onnx__model_proto__free_unpacked. */
bool onnx_unpack(const void *bytes, size_t size, Onnx__ModelProto **ret, Error *error);

const char *onnx_name(Importer *importer, const char *text);

/* Of a tensor in the graph; a constant's type may also be bool or double. */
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
} OnnxLayer;

typedef bool OnnxConverter(OnnxLayer *layer);

#define ANY_NUMBER MAX_LAYER_OPERANDS

enum {
    RULE_FLOATS = 1 << 0,           /* its first input is a float tensor */
    RULE_CONSTANTS = 1 << 1,        /* it is only computed at import */
    RULE_SEVERAL_OUTPUTS = 1 << 2,  /* otherwise nothing may read any but the first */
    RULE_FROM_FIRST_OPSET = 1 << 3, /* it meant something else before FIRST_OPSET */
};

struct OnnxRule {
    const char *name;
    OnnxConverter *convert;
    int min_inputs, max_inputs;
    unsigned flags;
    const Operator *op; /* for converters that serve several */
};

/* Each list ends with a NULL name. */
extern const OnnxRule ONNX_WINDOW_RULES[], ONNX_RESIZE_RULES[], ONNX_ARITHMETIC_RULES[],
    ONNX_SHAPE_RULES[], ONNX_CONSTANT_RULES[];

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
