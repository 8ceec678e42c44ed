/* pad and resize_nearest: along each axis, an output index copies one input index. */
#include "kernels/families/support/window.h"
#include "ops/operators/movement/pad.h"
#include "ops/operators/resize.h"

#define USUAL_COLUMNS 4

_Static_assert(MOST_AXES == MAX_RANK, "the kernel has a size for each axis");

static int32_t source_index(const Site *site, int axis, int32_t index)
{
    const Params *params = &site->node->params;
    int32_t size = site->input->shape.dims[axis];
    if (site->node->op == &op_pad)
        return pad_source(params, axis, size, index);
    return axis == AXIS_H || axis == AXIS_W ? resize_nearest_index(params, axis, size, index)
                                            : index;
}

/* How many elements of a row can be moved together: each such piece is either contiguous in the
 * input or all fill. */
static int32_t piece_length(const Site *site)
{
    const PadParams *pad = &site->node->params.pad;
    int32_t length = last_dimension(&site->output->shape),
            given = last_dimension(&site->input->shape);
    if (length == given)
        return length;
    int32_t edges = length | given | pad->before.values[site->input->shape.rank - 1];
    return pad->fill == FILL_CONSTANT ? edges & -edges : 1;
}

/* If no vector width fits, this still offers several elements per work-item, so that they share the
 * work of finding their input row. */
static void propose(const Site *site, Variants *variants)
{
    int32_t piece = site->planar ? 1 : piece_length(site),
            length = last_dimension(&site->output->shape);
    propose_vectors(site, piece, variants);
    if (piece % 2 != 0 && length > 1)
        variants_add(variants, (Knobs){.columns = MIN(length, USUAL_COLUMNS)}, 1);
}

static void fill_sources(const Site *site, int setting, void *data)
{
    (void)setting;
    const Shape *input = &site->input->shape;
    int32_t *sources = data;
    for (int axis = input->rank - 1; axis >= 0; axis--) {
        int32_t rows = (int32_t)shape_span(input, axis + 1, input->rank - 1);
        for (int32_t index = 0; index < site->output->shape.dims[axis]; index++) {
            int32_t source = source_index(site, axis, index);
            *sources++ = source == FILLED ? -1 : source * rows;
        }
    }
}

/* The fill value, as the type that the kernel calls Value. */
static Argument argument_fill(const Site *site)
{
    DType dtype = site->output->dtype;
    uint64_t element = site->node->op == &op_pad ? pad_element(site->graph, site->node) : 0;
    if (dtype == DTYPE_I64)
        return argument_struct(element);
    double value = element_get(dtype, &element, 0);
    return dtype_is_float(dtype) ? argument_float((float)value) : argument_int((int32_t)value);
}

static void build(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    const Shape *shape = &site->output->shape;
    int vector = MAX(knobs->vector, 1), columns = MAX(knobs->columns, 1);
    Axes axes = {{0}};
    uint64_t entries = 0;
    for (int i = 0; i < shape->rank; i++)
        entries += axes.sizes[i] = shape->dims[shape->rank - 1 - i];

    Frame output = row_frame(shape, vector);
    Launch *launch = recipe_launch(recipe, "remap.cl", "remap", site->input->dtype);
    launch_define(launch, "RANK", shape->rank);
    launch_define(launch, "COLUMNS", columns);
    launch_over_rows(launch, site, output.sizes[2], DIV_UP(output.sizes[3], columns), vector);
    launch_arguments(launch, argument_struct(axes), argument_int(output.sizes[2]),
                     argument_constant(fill_sources, 0, entries * sizeof(int32_t)),
                     argument_fill(site));
    launch_operands(launch, site, row_frame(&site->input->shape, vector), output, false);
}

static const Operator *const OPS[] = {&op_pad, &op_resize_nearest, NULL};

const Family family_remap_plain = {"remap_plain", OPS, .plain = true, .build = build};
const Family family_remap = {"remap", OPS, .propose = propose, .build = build};
