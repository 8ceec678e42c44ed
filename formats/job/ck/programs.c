/* Writes each ck-nntest program as a native job. */
#include "formats/job/ck/programs.h"

#include <math.h>

#include "formats/job/request.h"

#define AT(variable) "/ck/env/CK_" variable

static void merge_into(json_t *native, json_t *members)
{
    json_object_update_recursive(native, members);
    json_decref(members);
}

static Shape in_layout(const CkVariables *v, int32_t channels, int32_t height, int32_t width)
{
    Shape logical = {4, {v->batch, height, width, channels}};
    return shape_in_layout(&logical, v->layout);
}

static json_t *input_json(const CkVariables *v)
{
    Shape shape = in_layout(v, v->channels, v->height, v->width);
    return shape_json(&shape);
}

static void set_operator(json_t *native, const char *op, json_t *input, json_t *params)
{
    merge_into(native, json_pack("{s:s,s:o,s:o}", "op", op, "input", input, "params", params));
}

static void set_tensor(json_t *native, const char *name, json_t *members)
{
    merge_into(native, json_pack("{s:{s:o}}", "tensors", name, members));
}

/* In float32 throughout: the range from -1 to 1 has the zero point 127, not 128. */
static Quant quant_of_range(float low, float high)
{
    float scale = (high - low) / 255;
    return (Quant){scale, (int32_t)CLAMP(roundf(-low / scale), 0, 255)};
}

static void set_quant(json_t *native, const char *name, Quant quant)
{
    set_tensor(native, name,
               json_pack("{s:o,s:i}", "scale", field_float.write(&(Field){0}, &quant.scale),
                         "zero_point", quant.zero_point));
}

static void set_input_codes(const CkProgram *program, json_t *native, Quant quant)
{
    if (!program->is_uint8)
        return;
    set_tensor(native, "input", json_pack("{s:[i,i]}", "range", 0, program->max_code));
    set_quant(native, "input", quant);
}

/* The programs that only move or average codes give them no quantization. */
static const Quant PLAIN_CODES = {1, 0};

static bool check_whole(double value, double low, double high, const char *pointer, Error *error)
{
    if (value == floor(value) && value >= low && value <= high)
        return true;
    return fail_at(error, ERROR_INVALID, pointer,
                   "a uint8 program needs a whole number from %.0f to %.0f, got %g", low, high,
                   value);
}

static bool set_constant_weights(const CkProgram *program, const CkVariables *v, Quant input,
                                 Quant weights, double output_factor, json_t *native, Error *error)
{
    set_tensor(native, "weights", json_pack("{s:f}", "fill", v->weight));
    set_tensor(native, "bias", json_pack("{s:f}", "fill", v->bias));
    if (!program->is_uint8)
        return true;
    set_input_codes(program, native, input);
    set_quant(native, "weights", weights);
    set_quant(native, "output", (Quant){(float)(input.scale * weights.scale * output_factor), 0});
    return check_whole(v->weight, 0, 255, AT("IN_WEIGHTS_CONST_VALUE"), error) &&
           check_whole(v->bias, INT32_MIN, INT32_MAX, AT("IN_BIAS_CONST_VALUE"), error);
}

static bool check_window(const CkVariables *v, int32_t kernel, const char *pointer, Error *error)
{
    if (kernel <= MIN(v->height, v->width) + 2 * (int64_t)v->pad)
        return true;
    return fail_at(error, ERROR_INVALID, pointer,
                   "the %dx%d kernel is larger than the %dx%d input with a padding of %d", kernel,
                   kernel, v->height, v->width, v->pad);
}

static json_t *window_json(const CkVariables *v, int32_t kernel)
{
    return json_pack("{s:i,s:i,s:i}", "kernel", kernel, "stride", v->stride, "pad", v->pad);
}

static bool avgpool(const CkProgram *program, const CkVariables *v, json_t *native, Error *error)
{
    json_t *params = window_json(v, v->kernel);
    json_object_set_new(params, "count_pad", json_boolean(!v->exclude_padding));
    set_operator(native, "avg_pool2d", input_json(v), params);
    set_input_codes(program, native, PLAIN_CODES);
    return check_window(v, v->kernel, AT("POOL_KERNEL"), error);
}

static bool conv(const CkProgram *program, const CkVariables *v, json_t *native, Error *error)
{
    json_t *params = window_json(v, v->kernel);
    json_object_set_new(params, "filters", json_integer(v->out_channels));
    set_operator(native, "conv2d", input_json(v), params);
    return check_window(v, v->kernel, AT("CONV_KERNEL"), error) &&
           set_constant_weights(program, v, quant_of_range(-40, 1000), quant_of_range(-10, 1100), 2,
                                native, error);
}

static bool depthwise(const CkProgram *program, const CkVariables *v, json_t *native, Error *error)
{
    json_t *params = window_json(v, 3);
    json_object_set_new(params, "bias", json_boolean(program->is_uint8));
    set_operator(native, "depthwise_conv2d", input_json(v), params);
    if (!check_window(v, 3, v->height < v->width ? AT("IN_SHAPE_H") : AT("IN_SHAPE_W"), error))
        return false;
    return !program->is_uint8 || set_constant_weights(program, v, quant_of_range(0, 30),
                                                      quant_of_range(0, 1), 1.001, native, error);
}

static bool count_outputs(const CkVariables *v, int32_t *ret, Error *error)
{
    Shape shape = {3, {v->out_channels, v->out_height, v->out_width}};
    if (!shape_check(&shape, error))
        return fail_instead_at(error, AT("OUT_SHAPE_C"));
    *ret = (int32_t)shape_elements(&shape);
    return true;
}

static bool fully_connected(const CkProgram *program, const CkVariables *v, json_t *native,
                            Error *error)
{
    int32_t units;
    if (!count_outputs(v, &units, error))
        return false;
    set_operator(native, "fully_connected", input_json(v), json_pack("{s:i}", "units", units));
    return set_constant_weights(program, v, quant_of_range(0, 1), quant_of_range(0, 1), 1.001,
                                native, error);
}

static bool gemm(const CkProgram *program, const CkVariables *v, json_t *native, Error *error)
{
    (void)program, (void)error;
    set_operator(native, "gemm", json_pack("[i,i]", v->m, v->k),
                 json_pack("{s:i,s:f,s:f}", "n", v->n, "alpha", v->alpha, "beta", v->beta));
    return true;
}

static void add_layer(json_t *layers, const char *name, const char *op, json_t *params)
{
    json_array_append_new(layers,
                          json_pack("{s:s,s:s,s:o}", "name", name, "op", op, "params", params));
}

static void set_graph(json_t *native, json_t *input, json_t *layers)
{
    json_object_set_new(json_array_get(layers, json_array_size(layers) - 1), "name",
                        json_string("output"));
    json_object_set_new(native, "graph",
                        json_pack("{s:[{s:s,s:o}],s:o}", "inputs", "name", "input", "shape", input,
                                  "layers", layers));
}

/* The original keeps the flat C,H,W order and ours keeps H,W,C, so each side on which the two
 * differ needs a permute. */
static bool reshape(const CkProgram *program, const CkVariables *v, json_t *native, Error *error)
{
    int32_t outputs;
    if (!count_outputs(v, &outputs, error))
        return false;
    if (outputs != (double)v->channels * v->height * v->width)
        return fail_at(error, ERROR_INVALID, AT("OUT_SHAPE_C"),
                       "cannot reshape %dx%dx%d to %dx%dx%d: the counts of elements differ",
                       v->channels, v->height, v->width, v->out_channels, v->out_height,
                       v->out_width);
    bool same_channels = v->channels == v->out_channels;
    bool before = !same_channels && v->channels > 1 && outputs > v->channels;
    bool after = !same_channels && v->out_channels > 1 && outputs > v->out_channels;
    Shape shape = after ? in_layout(v, v->out_width, v->out_channels, v->out_height)
                        : in_layout(v, v->out_channels, v->out_height, v->out_width);
    json_t *params = json_pack("{s:o}", "shape", shape_json(&shape));
    set_input_codes(program, native, PLAIN_CODES);
    if (!before && !after) {
        set_operator(native, "reshape", input_json(v), params);
        return true;
    }
    json_t *layers = json_array();
    if (before)
        add_layer(layers, "to_chw", "permute", json_pack("{s:[iiii]}", "perm", 0, 3, 1, 2));
    add_layer(layers, "reshape", "reshape", params);
    if (after)
        add_layer(layers, "from_chw", "permute", json_pack("{s:[iiii]}", "perm", 0, 2, 3, 1));
    set_graph(native, input_json(v), layers);
    return true;
}

static bool resize(const CkProgram *program, const CkVariables *v, json_t *native, Error *error)
{
    if (v->out_channels && v->out_channels != v->channels)
        return fail_at(error, ERROR_INVALID, AT("OUT_SHAPE_C"),
                       "resizing keeps the input's %d channels, but CK_OUT_SHAPE_C is %d",
                       v->channels, v->out_channels);
    bool uint8 = program->is_uint8;
    set_operator(native, "resize_bilinear", input_json(v),
                 json_pack("{s:[i,i],s:s,s:s,s:f}", "size", v->out_height, v->out_width, "sampling",
                           uint8 ? "half_pixel" : "asymmetric", "border",
                           uint8 ? "constant" : "undefined", "border_value", v->border_value));
    set_input_codes(program, native, PLAIN_CODES);
    return !uint8 || check_whole(v->border_value, 0, 255, AT("RB_BORDER_VALUE"), error);
}

static bool softmax(const CkProgram *program, const CkVariables *v, json_t *native, Error *error)
{
    (void)error;
    bool flat = v->height == 1 && v->width == 1;
    set_operator(native, "softmax",
                 flat ? json_pack("[i,i]", v->batch, v->channels) : input_json(v),
                 json_pack("{s:f}", "beta", program->is_uint8 ? v->beta : 1));
    set_input_codes(program, native, quant_of_range(-1, 1));
    return true;
}

static bool lstm(const CkProgram *program, const CkVariables *v, json_t *native, Error *error)
{
    (void)program, (void)error;
    json_t *input = json_pack("[i,i,i]", v->steps, v->batch, v->input_width);
    if (v->layers == 1) {
        set_operator(native, "lstm", input, json_pack("{s:i}", "units", v->hidden_width));
        return true;
    }
    json_t *layers = json_array();
    for (int32_t i = 0; i < v->layers; i++) {
        CLEANUP(free) char *name = must_format("lstm%d", i);
        add_layer(layers, name, "lstm", json_pack("{s:i}", "units", v->hidden_width));
    }
    set_graph(native, input, layers);
    return true;
}

static bool network(const CkProgram *program, const CkVariables *v, json_t *native, Error *error)
{
    (void)program;
    if (v->lower_bound > v->upper_bound)
        return fail_at(error, ERROR_INVALID, AT("LOWER_BOUND"),
                       "CK_LOWER_BOUND (%g) is above CK_UPPER_BOUND (%g)", v->lower_bound,
                       v->upper_bound);
    merge_into(native, json_pack("{s:s,s:i}", "model", choice_name(CK_NETWORKS, v->network),
                                 "batch", v->batch));
    if (member_given(native, "image"))
        return true;
    double low = v->lower_bound, high = v->upper_bound;
    if (dtype_is_quantized(v->dtype) && !member_given(native, "weights")) {
        Quant quant = low == 0 && high == 0
                          ? PLAIN_CODES
                          : quant_of_range((float)MIN(low, 0), (float)MAX(high, 0));
        int32_t shift = dtype_min_code(v->dtype);
        low = CLAMP(round(low / quant.scale) + quant.zero_point, 0, 255) + shift;
        high = CLAMP(round(high / quant.scale) + quant.zero_point, 0, 255) + shift;
        set_quant(native, "input", (Quant){quant.scale, quant.zero_point + shift});
        if (!isnormal(quant.scale))
            return fail_at(error, ERROR_INVALID, AT("UPPER_BOUND"),
                           "no 8-bit scale spans the bounds %g and %g", v->lower_bound,
                           v->upper_bound);
    }
    set_tensor(native, "input", json_pack("{s:[f,f]}", "range", low, high));
    return true;
}

#define SHAPE(c, h, w) "IN_SHAPE_C=" #c " IN_SHAPE_H=" #h " IN_SHAPE_W=" #w " "
#define OUT_SHAPE "OUT_SHAPE_C=1 OUT_SHAPE_H=1 OUT_SHAPE_W=1 "
#define CONSTANTS(weight, bias) "IN_WEIGHTS_CONST_VALUE=" #weight " IN_BIAS_CONST_VALUE=" #bias
#define POOL SHAPE(1, 7, 7) "POOL_KERNEL=7 POOL_STRIDE=1 POOL_PAD=0 EXCLUDE_PADDING=0"
#define CONV(k) SHAPE(1, k, k) "CONV_KERNEL=" #k " CONV_STRIDE=1 CONV_PAD=0 OUT_SHAPE_C=1 "
#define DEPTHWISE SHAPE(3, 1, 1) "DEPTHWISE_STRIDE=1 DEPTHWISE_PAD=0 "
#define DENSE SHAPE(3, 1, 1) OUT_SHAPE CONSTANTS(1, 0)
#define RESIZE SHAPE(3, 1, 1) "OUT_SHAPE_C OUT_SHAPE_H=1 OUT_SHAPE_W=1 RB_BORDER_VALUE=0"
#define LSTM(layers, input, hidden)                                                                \
    "LSTM_LAYERS=" #layers " LSTM_INPUT_WIDTH=" #input " LSTM_HIDDEN_WIDTH=" #hidden               \
    " LSTM_LOGIT_COUNT=128",                                                                       \
        "LSTM_BATCH_SIZE"

#define F32 .batch_variable = "IN_SHAPE_N", .drawn = "input"
#define UINT8(high) F32, .is_uint8 = true, .max_code = (high)

const CkProgram CK_PROGRAMS[] = {
    {"avgpool-armcl-opencl", avgpool, POOL, F32},
    {"avgpool-armcl-opencl-uint8", avgpool, POOL, UINT8(255)},
    {"conv-armcl-opencl", conv, CONV(7) CONSTANTS(1.1, 1.1), F32, .conv_method = CONV_GEMM},
    {"conv-armcl-opencl-uint8", conv, CONV(5) CONSTANTS(1, 1), UINT8(10), .conv_method = CONV_GEMM},
    {"directconv-armcl-opencl", conv, CONV(5) CONSTANTS(1.1, 1.1), F32, .conv_method = CONV_DIRECT},
    {"directconv-armcl-opencl-uint8", conv, CONV(5) CONSTANTS(1, 1), UINT8(10),
     .conv_method = CONV_DIRECT},
    {"winogradconv-armcl-opencl", conv, CONV(5) CONSTANTS(1.1, 1.1), F32,
     .conv_method = CONV_WINOGRAD},
    {"depthwiseconv-armcl-opencl", depthwise, DEPTHWISE, "IN_SHAPE_N", .drawn = "input weights",
     .dumps_nhwc = true},
    {"depthwiseconv-armcl-opencl-uint8", depthwise, DEPTHWISE CONSTANTS(1, 0), UINT8(30)},
    {"fullyconnected-armcl-opencl", fully_connected, DENSE, F32},
    {"fullyconnected-armcl-opencl-uint8", fully_connected, DENSE, UINT8(50)},
    {"gemm-armcl-opencl", gemm, "GEMM_M=1024 GEMM_N=1024 GEMM_K=1024 GEMM_ALPHA=1 GEMM_BETA=0",
     .drawn = "input weights input2"},
    {"reshape-armcl-opencl", reshape, SHAPE(3, 1, 1) OUT_SHAPE, F32},
    {"reshape-armcl-opencl-uint8", reshape, SHAPE(3, 1, 1) OUT_SHAPE, UINT8(255)},
    {"resizebilinear-armcl-opencl", resize, RESIZE, F32},
    {"resizebilinear-armcl-opencl-uint8", resize, RESIZE, UINT8(255)},
    {"softmax-armcl-opencl", softmax, SHAPE(3, 1, 1), F32},
    {"softmax-armcl-opencl-uint8", softmax, SHAPE(3, 1, 1) "BETA=1", UINT8(255)},
    {"lstm", lstm, LSTM(1, 240, 1024)},
    {"lstm-pytorch", lstm, LSTM(1, 240, 1024)},
    {"lstm-rnnt-pre", lstm, LSTM(2, 240, 1024)},
    {"lstm-rnnt-post", lstm, LSTM(3, 2048, 1024)},
    {"lstm-rnnt-dec", lstm, LSTM(2, 320, 320)},
    {"benchmark-armcl-opencl", network,
     "NETWORK=alexnet CONVOLUTION_METHOD DATATYPE LOWER_BOUND=0 UPPER_BOUND=1", "BATCH_SIZE"},
    {NULL},
};
