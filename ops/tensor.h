/* Tensors: element types, logical shapes and quantization.
 *
 * Host data is always row-major in the logical shape, and a rank-4 activation's logical shape is
 * N,H,W,C. A job's layout says only how a device stores it and how users write and read it. */
#pragma once

#include <stdint.h>

#include "base/fields.h"

typedef enum {
    DTYPE_F32,
    DTYPE_F16,
    DTYPE_QASYMM8,
    DTYPE_QASYMM8_SIGNED,
    DTYPE_I32,
    DTYPE_I64,
    DTYPE_BOOL, /* a byte of 0 or 1 */
} DType;

typedef enum { LAYOUT_NHWC, LAYOUT_NCHW } Layout;

extern const Choice DTYPE_CHOICES[]; /* the four types that a job can ask for */
extern const Choice ANY_DTYPE_CHOICES[];
extern const Choice LAYOUT_CHOICES[];

const char *dtype_name(DType dtype);
size_t dtype_size(DType dtype);
bool dtype_is_float(DType dtype);
bool dtype_is_quantized(DType dtype);
bool dtype_is_integer(DType dtype);  /* i32 or i64 */
int32_t dtype_min_code(DType dtype); /* of an 8-bit type */
int32_t dtype_max_code(DType dtype);

float half_to_float(uint16_t half);
uint16_t float_to_half(float value); /* ties to even */

#define MAX_RANK 6
/* Kernels index with 32-bit integers, and need room to round a size up. */
#define MAX_ELEMENTS (INT64_C(2047) << 20)

typedef struct {
    int rank;
    int32_t dims[MAX_RANK];
} Shape;

enum { AXIS_N, AXIS_H, AXIS_W, AXIS_C };

typedef struct {
    int count;
    int32_t values[MAX_RANK];
} AxisList;

AxisList order_identity(int rank);
AxisList order_moving_last(int rank, int axis);
AxisList order_inverse(const AxisList *order);

typedef struct {
    char text[MAX_RANK * 12 + 3];
} ShapeText;

/* Refuses a dimension below 1, and more than MAX_ELEMENTS elements. */
bool shape_check(const Shape *shape, Error *error);
int64_t shape_elements(const Shape *shape);
int64_t shape_span(const Shape *shape, int first, int end); /* of axes `first` to before `end` */
Shape shape_permuted(const Shape *shape, const AxisList *order);
bool shape_equal(const Shape *a, const Shape *b);
ShapeText shape_text(const Shape *shape); /* "[1,8,8,4]" */
json_t *shape_json(const Shape *shape);
Shape shape_in_layout(const Shape *logical, Layout layout); /* only rank 4 is reordered */
Shape shape_from_layout(const Shape *stored, Layout layout);
extern const FieldType field_shape; /* Shape; rank 0 counts as not given */

static inline int32_t last_dimension(const Shape *shape)
{
    return shape->dims[shape->rank - 1];
}

/* A stored code x means scale * (x - zero_point). A scale of 0 is one not chosen yet. */
typedef struct {
    float scale;
    int32_t zero_point;
} Quant;

typedef enum { TENSOR_COMPUTED, TENSOR_INPUT, TENSOR_CONSTANT } TensorKind;

/* Weights and biases keep their own order of axes in every layout, and count as parameters. */
typedef enum { ROLE_ACTIVATION, ROLE_WEIGHTS, ROLE_BIAS } TensorRole;

typedef struct {
    char *name;
    TensorKind kind;
    TensorRole role;
    DType dtype;
    Shape shape;
    Quant quant;
    bool zero_point_given; /* by the job, so it stays when a scale is chosen */
    float *channel_scales; /* of per-channel weights, one per output channel; else NULL */
    int32_t channel_count;
    void *data;         /* of inputs and constants; NULL in a graph built for its shapes alone */
    bool data_borrowed; /* someone else frees `data` */
    bool data_mapped;   /* it lies in a file's read-only mapping */
    bool data_spare;    /* and a device has a copy, so its pages are given back after each use */

    /* State is computed, but by no node: it has memory of its own, which lasts between runs. An
     * update is a node's output that is stored there, in place of what the state held. */
    bool is_state, is_update;
    int state; /* of an update */

    /* Its graph keeps these: nodes' indexes or -1, and how many of the nodes' inputs it is. */
    int producer, last_reader, reader_count;
    bool is_output;
} Tensor;

uint64_t tensor_bytes(const Tensor *tensor);
bool tensor_allocate(Tensor *tensor, Error *error); /* gives it zeroed data */
void tensor_done(Tensor *tensor);

/* Stops some bytes of spare data from counting as this process's memory. They stay readable. */
void tensor_release_pages(const Tensor *tensor, uint64_t offset, uint64_t bytes);

float tensor_scale(const Tensor *tensor, int32_t channel);

/* Whether equal stored values mean the same in both. */
bool same_encoding(const Tensor *a, const Tensor *b);

/* One stored element (a code, for the 8-bit types). Setting rounds and saturates. */
double element_get(DType dtype, const void *data, int64_t index);
void element_set(DType dtype, void *data, int64_t index, double value);

/* The same without a double's limit of 53 bits. Getting truncates a float, and setting wraps. */
int64_t element_get_integer(DType dtype, const void *data, int64_t index);
void element_set_integer(DType dtype, void *data, int64_t index, int64_t value);

/* Copy all of a tensor's elements between logical order and `layout`'s. */
void tensor_to_layout(const Tensor *tensor, Layout layout, const void *logical, void *stored);
void tensor_from_layout(const Tensor *tensor, Layout layout, const void *stored, void *logical);
