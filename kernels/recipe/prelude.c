/* Operands: their arguments, and the text that turns coordinates into addresses. */
#include "kernels/recipe/prelude.h"

#include <stdarg.h>
#include <stdio.h>

#include "ops/half.h"

static const char *const STORED_TYPES[] = {
    [DTYPE_F32] = "float",           [DTYPE_F16] = "half", [DTYPE_QASYMM8] = "uchar",
    [DTYPE_QASYMM8_SIGNED] = "char", [DTYPE_I32] = "int",  [DTYPE_I64] = "long",
    [DTYPE_BOOL] = "uchar",
};

Place place_of(const Site *site, int tensor)
{
    const Stored *stored = &site->program->stored[tensor];
    return (Place){{ARGUMENT_TENSOR, stored->home, .image = site->program->images[stored->home]},
                   site->graph->tensors[tensor].dtype,
                   stored->view};
}

Image2d constant_image(const Site *site, int tensor)
{
    const Tensor *home = &site->graph->tensors[site->program->stored[tensor].home];
    return home->kind == TENSOR_CONSTANT ? image2d_of_tensor(site->device, home) : (Image2d){0};
}

static void fill_copy(const Site *site, int home, void *data)
{
    const Tensor *constant = &site->graph->tensors[home];
    view_scatter(&site->program->stored[home].view, constant->dtype, constant->data, data);
}

Place place_in_image(const Site *site, Place constant)
{
    int home = constant.buffer.index;
    Image2d image = constant_image(site, home);
    constant.buffer = argument_constant(fill_copy, home, image2d_bytes(image));
    constant.buffer.image = image;
    return constant;
}

Term term(const char *format, ...)
{
    Term made;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(made.text, sizeof made.text, format, arguments);
    va_end(arguments);
    return made;
}

Term prelude_int(Prelude *prelude, int32_t value)
{
    *APPEND(prelude->numbers, prelude->number_count) = value;
    return term("numbers.n%d", prelude->number_count - 1);
}

Term prelude_float(Prelude *prelude, float value)
{
    return term("as_float(%s)", prelude_int(prelude, (int32_t)bits_of_float(value)).text);
}

Term prelude_pointer(Prelude *prelude, Argument buffer, DType dtype, bool written)
{
    Term name = term("p%d", prelude->pointer_count);
    buffer.written = written;
    *APPEND(prelude->pointers, prelude->pointer_count) = buffer;
    if (is_image(buffer.image))
        buffer_format(&prelude->parameters, "__%s_only image2d_t %s, ", written ? "write" : "read",
                      name.text);
    else
        buffer_format(&prelude->parameters, "__global %s%s *restrict %s, ", written ? "" : "const ",
                      STORED_TYPES[dtype], name.text);
    return name;
}

Term value_type(DType dtype, int width)
{
    const char *scalar = dtype_is_float(dtype) ? "float" : dtype == DTYPE_I64 ? "long" : "int";
    return width == 1 ? term("%s", scalar) : term("%s%d", scalar, width);
}

Divisor divisor_of(int64_t divisor)
{
    int shift = 63 - __builtin_clzll(divisor - 1);
    uint32_t factor = (uint32_t)DIV_UP(UINT64_C(1) << (32 + shift), (uint64_t)divisor);
    return (Divisor){(int32_t)factor, shift};
}

static void add_divisor(Prelude *prelude, Buffer *text, int64_t divisor)
{
    Divisor by = divisor_of(divisor);
    Term first = prelude_int(prelude, by.factor), second = prelude_int(prelude, by.shift);
    buffer_format(text, "%s, %s", first.text, second.text);
}

static void add_quotient(Prelude *prelude, Buffer *text, const char *value, int64_t divisor)
{
    buffer_format(text, "quotient(%s, ", value);
    add_divisor(prelude, text, divisor);
    buffer_add_text(text, ")");
}

/* Adds the terms that a coordinate with these runs contributes to an address. Each turn of an outer
 * run adds its stride, and takes back the whole of the run inside it. */
static void add_runs(Prelude *prelude, Buffer *text, const char *value, const View *runs,
                     bool is_last)
{
    int64_t inner = 1, inner_span = 0;
    for (const Run *run = runs->runs + runs->count; run-- > runs->runs;) {
        int32_t factor = (int32_t)(uint32_t)(run->stride - inner_span);
        if (inner > 1) {
            buffer_add_text(text, " + ");
            add_quotient(prelude, text, value, inner);
            buffer_format(text, " * %s", prelude_int(prelude, factor).text);
        } else if (is_last && factor == 1) {
            buffer_format(text, " + (%s)", value);
        } else if (factor != 0) {
            buffer_format(text, " + (uint)(%s) * %s", value, prelude_int(prelude, factor).text);
        }
        inner *= run->size;
        inner_span = (int64_t)run->size * run->stride;
    }
}

/* The runs of each coordinate, once the frame has rearranged a view. */
static bool split(View view, const Frame *frame, View *ret_coordinates, int32_t *ret_offset)
{
    Shape sizes = {COORDINATES};
    for (int i = 0; i < COORDINATES; i++)
        sizes.dims[i] = MAX(frame->sizes[i], 1);
    *ret_offset = view.offset;
    return (!frame->wider || view_broadcast(&view, frame->shape, frame->wider)) &&
           (!frame->order || view_permute(&view, frame->shape, frame->order)) &&
           view_axes(&view, &sizes, ret_coordinates);
}

typedef enum { ACCESS_VECTOR, ACCESS_SPLAT, ACCESS_LANES } Access;

static Access access_for(const View *coordinates, int32_t offset, const Frame *frame)
{
    const View *last = &coordinates[COORDINATES - 1];
    Run inner = last->count ? last->runs[last->count - 1] : (Run){1, 1};
    bool whole = !frame->ragged && inner.size % frame->width == 0;
    if (inner.stride == 0 && (whole || last->count == 1))
        return ACCESS_SPLAT;
    for (int i = 0; i < COORDINATES; i++)
        for (int run = 0; run < coordinates[i].count - (&coordinates[i] == last); run++)
            offset |= coordinates[i].runs[run].stride;
    return frame->width == 1 || (whole && inner.stride == 1 && offset % frame->width == 0)
               ? ACCESS_VECTOR
               : ACCESS_LANES;
}

/* A coordinate of size 1 gets the text that a longer one would, so that both share a program. */
static void add_coordinates(Prelude *prelude, Buffer *text, const View *coordinates, int32_t offset,
                            const Frame *frame, bool is_broadcast)
{
    buffer_format(text, "(int)(%s", prelude_int(prelude, offset).text);
    for (int i = 0; i < COORDINATES; i++) {
        View runs = coordinates[i];
        if (frame->sizes[i] == 1 && !is_broadcast)
            runs = (View){0, 1, {{1, 1}}};
        add_runs(prelude, text, term("i%d", i).text, &runs, i == COORDINATES - 1);
    }
    buffer_add_text(text, ")");
}

static bool is_broadcast_view(const View *view)
{
    for (int i = 0; i < view->count; i++)
        if (view->runs[i].stride == 0)
            return true;
    return false;
}

/* Writes the expression for an element's address. */
static Access add_address(Prelude *prelude, Buffer *text, const View *view, const Frame *frame)
{
    View coordinates[MAX_RANK];
    int32_t offset;
    if (split(*view, frame, coordinates, &offset)) {
        add_coordinates(prelude, text, coordinates, offset, frame, is_broadcast_view(view));
        return access_for(coordinates, offset, frame);
    }
    /* Runs that straddle the coordinates are counted from the element's row-major position. */
    CLEANUP(buffer_done) Buffer position = {0};
    split(view_dense(view_elements(view)), frame, coordinates, &offset);
    add_coordinates(prelude, &position, coordinates, 0, frame, false);
    buffer_format(text, "(int)(%s", prelude_int(prelude, view->offset).text);
    add_runs(prelude, text, position.bytes, view, false);
    buffer_add_text(text, ")");
    return frame->width == 1 ? ACCESS_VECTOR : ACCESS_LANES;
}

/* Where the last coordinate stays within a row of `length` elements and the others go from row to
 * row, turns their strides into rows. */
static bool count_in_rows(View *coordinates, int32_t offset, int32_t length)
{
    View *last = &coordinates[COORDINATES - 1];
    if (last->count != 1 || last->runs[0].stride != 1 ||
        last->runs[0].size > length - offset % length)
        return false;
    last->count = 0;
    for (View *outer = coordinates; outer < last; outer++) {
        for (Run *run = outer->runs; run < outer->runs + outer->count; run++) {
            if (run->stride % length != 0)
                return false;
            run->stride /= length;
        }
    }
    return true;
}

/* Writes the expression for an element's place in an image; see images.cl. A vector is whole
 * texels, each with a place of its own. */
static Access add_image_place(Prelude *prelude, Buffer *text, const Place *place, Frame frame)
{
    int32_t length = TEXEL_ELEMENTS * place->buffer.image.width, offset;
    View coordinates[MAX_RANK];
    Access access = ACCESS_LANES;
    bool splits = split(place->view, &frame, coordinates, &offset);
    if (splits && access_for(coordinates, offset, &frame) == ACCESS_SPLAT) {
        access = ACCESS_SPLAT;
    } else if (splits && frame.width >= TEXEL_ELEMENTS) {
        frame.width = TEXEL_ELEMENTS;
        if (access_for(coordinates, offset, &frame) == ACCESS_VECTOR)
            access = ACCESS_VECTOR;
    }
    if (splits && count_in_rows(coordinates, offset, length)) {
        buffer_format(text, "(int2)(%s + (i3), ", prelude_int(prelude, offset % length).text);
        add_coordinates(prelude, text, coordinates, offset / length, &frame,
                        is_broadcast_view(&place->view));
    } else {
        buffer_add_text(text, "place_in_rows(");
        add_address(prelude, text, &place->view, &frame);
        buffer_format(text, ", %s, ", prelude_int(prelude, length).text);
        add_divisor(prelude, text, length);
    }
    buffer_add_text(text, ")");
    return access;
}

/* Defines the macro NAME_at, and adds the statement that goes through it. */
static Access emit_access(Prelude *prelude, Buffer *body, const char *verb, const char *value,
                          const Place *place, const Frame *frame)
{
    static const char *const KINDS[] = {"VECTOR", "SPLAT", "LANES"};
    Term pointer = prelude_pointer(prelude, place->buffer, place->dtype, *verb == 'W');
    buffer_format(&prelude->text, "#define %s_at(i0, i1, i2, i3) (", pointer.text);
    bool in_image = is_image(place->buffer.image);
    Access access;
    if (in_image) {
        access = add_image_place(prelude, &prelude->text, place, *frame);
        prelude->pointers[prelude->pointer_count - 1].splits_texels = access != ACCESS_VECTOR;
    } else {
        buffer_format(&prelude->text, "%s + ", pointer.text);
        access = add_address(prelude, &prelude->text, &place->view, frame);
    }
    buffer_add_text(&prelude->text, ")\n");
    buffer_format(body, "    %s_%s%s(%s, %s, %d, %s%s, %s)\n", verb, in_image ? "IMAGE_" : "",
                  KINDS[access], value, STORED_TYPES[place->dtype], frame->width, pointer.text,
                  in_image ? "" : "_at", frame->ragged ? "count" : term("%d", frame->width).text);
    return access;
}

void emit_read(Prelude *prelude, Buffer *body, const char *value, const Place *place,
               const Frame *frame)
{
    emit_access(prelude, body, "READ", value, place, frame);
}

void emit_write(Prelude *prelude, Buffer *body, const char *value, const Place *place,
                const Frame *frame)
{
    emit_access(prelude, body, "WRITE", value, place, frame);
}

void emit_function(Prelude *prelude, const char *name, const char *result, const char *value,
                   const Buffer *body)
{
    const char *first = value ? "value, " : "";
    buffer_format(
        &prelude->text,
        "INLINE %s %s_of(%s %sint i0, int i1, int i2, int i3, int count, OPERAND_PARAMETERS)\n"
        "{\n#pragma OPENCL FP_CONTRACT OFF\n%s}\n"
        "#define %s(%si0, i1, i2, i3, count) %s_of(%si0, i1, i2, i3, count, OPERAND_ARGUMENTS)\n",
        result, name, value ?: "", first, body->bytes, name, first, name, first);
}

void prelude_load(Prelude *prelude, const char *name, const Place *place, const Frame *frame)
{
    CLEANUP(buffer_done) Buffer body = {0};
    Access access = emit_access(prelude, &body, "READ", "value", place, frame);
    buffer_add_text(&body, "    return value;\n");
    if (is_image(place->buffer.image))
        buffer_format(&prelude->text, "#define HAS_%s 1\n#define RAW_%s 0\n#define IMAGE_%s 1\n",
                      name, name, name);
    else
        buffer_format(&prelude->text, "#define HAS_%s 1\n#define RAW_%s %d\n#define %s_at p%d_at\n",
                      name, name, access == ACCESS_VECTOR, name, prelude->pointer_count - 1);
    emit_function(prelude, term("load_%s", name).text, value_type(place->dtype, frame->width).text,
                  NULL, &body);
}

void prelude_store(Prelude *prelude, const Place *place, const Frame *frame)
{
    CLEANUP(buffer_done) Buffer body = {0};
    emit_write(prelude, &body, "value", place, frame);
    emit_function(prelude, "store_output", "void", value_type(place->dtype, frame->width).text,
                  &body);
}

void launch_prelude(Launch *launch, Prelude *prelude)
{
    Buffer text = {0};
    buffer_add_text(&text, "typedef struct { int n0");
    for (int i = 1; i < prelude->number_count; i++)
        buffer_format(&text, ", n%d", i);
    buffer_format(&text, "; } Numbers;\n#define OPERAND_PARAMETERS %sNumbers numbers\n",
                  prelude->parameters.bytes);
    buffer_add_text(&text, "#define OPERAND_ARGUMENTS ");
    for (int i = 0; i < prelude->pointer_count; i++)
        buffer_format(&text, "p%d, ", i);
    buffer_format(&text, "numbers\n%s", prelude->text.bytes);
    launch->source.prelude = buffer_take(&text);

    launch_add_arguments(launch, prelude->pointers, prelude->pointer_count);
    launch_arguments(launch,
                     argument_value(prelude->numbers, prelude->number_count * sizeof(int32_t)));
    buffer_done(&prelude->text);
    buffer_done(&prelude->parameters);
    free(prelude->pointers);
    free(prelude->numbers);
}
