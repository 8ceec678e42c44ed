/* Einsum, as transposes, sums and one matrix product for each further operand. */
#include <ctype.h>
#include <string.h>

#include "ops/import/onnx/reader.h"

/* What "..." stands for, from the last axis back. */
static const char ELLIPSIS_LABELS[MAX_RANK + 1] = "543210";

typedef struct {
    char text[2 * MAX_RANK + 2];
} Labels;

typedef struct {
    Value value;
    Labels labels; /* one for each axis */
} Term;

static void add_label(Labels *labels, char label)
{
    labels->text[strlen(labels->text)] = label;
}

/* Reads labels up to a comma, an arrow or the end. `hidden` axes stand for an ellipsis; with -1, as
 * many as make `rank`. */
static bool read_labels(const char **text, int rank, int hidden, Labels *ret)
{
    size_t length = strcspn(*text, ",-");
    int letters = 0;
    for (size_t i = 0; i < length; i++)
        letters += isalpha((unsigned char)(*text)[i]) != 0;
    hidden = hidden < 0 ? rank - letters : hidden;
    *ret = (Labels){0};
    for (const char *end = *text + length; *text < end && letters <= MAX_RANK; (*text)++) {
        if (strncmp(*text, "...", 3) == 0 && hidden >= 0 && !strchr(ret->text, '0')) {
            for (int i = MAX_RANK - hidden; i < MAX_RANK; i++)
                add_label(ret, ELLIPSIS_LABELS[i]);
            *text += 2;
        } else if (isalpha((unsigned char)**text)) {
            add_label(ret, **text);
        } else if (**text != ' ') {
            return false;
        }
    }
    return letters <= MAX_RANK && strlen(ret->text) <= MAX_RANK;
}

/* Without an arrow, the result has the hidden axes and then the letters that occur once. */
static bool read_equation(const char *text, Term *terms, int count, Labels *ret)
{
    int uses[128] = {0}, hidden = 0;
    for (int i = 0; i < count; i++) {
        if ((i > 0 && *text++ != ',') ||
            !read_labels(&text, terms[i].value.shape.rank, -1, &terms[i].labels) ||
            (int)strlen(terms[i].labels.text) != terms[i].value.shape.rank)
            return false;
        for (const char *label = terms[i].labels.text; *label; label++)
            hidden += uses[(int)*label]++ == 0 && isdigit(*label);
    }
    if (strncmp(text, "->", 2) == 0) {
        text += 2;
        bool read = read_labels(&text, 0, hidden, ret) && !*text;
        for (const char *label = ret->text; *label; label++)
            read = read && uses[(int)*label] > 0;
        return read;
    }
    read_labels(&(const char *){"..."}, 0, hidden, ret);
    for (int label = 'A'; label <= 'z' && strlen(ret->text) <= MAX_RANK; label++)
        if (uses[label] == 1)
            add_label(ret, (char)label);
    return !*text && strlen(ret->text) <= MAX_RANK;
}

static int axis_of(const Labels *labels, char label)
{
    const char *found = strchr(labels->text, label);
    return found ? (int)(found - labels->text) : -1;
}

static Term arranged(Formula *f, Term term, Labels order)
{
    int64_t axes[2 * MAX_RANK + 1];
    int count = (int)strlen(order.text);
    for (int i = 0; i < count; i++)
        axes[i] = axis_of(&term.labels, order.text[i]);
    return (Term){STEP(f, lower_transpose, &term.value, axes, count), order};
}

/* Sums over the axes that neither `other` nor `needed` has. */
static Term summed(Formula *f, Term term, const char *other, const bool *needed)
{
    Labels kept = {0};
    unsigned axes = 0;
    for (int axis = 0; term.labels.text[axis]; axis++) {
        char label = term.labels.text[axis];
        if (needed[(int)label] || strchr(other, label))
            add_label(&kept, label);
        else
            axes |= 1U << axis;
    }
    return (Term){STEP(f, lower_reduce, &op_reduce_sum, &term.value, axes, false), kept};
}

/* Drops the axes of size 1 that are longer in the other term. */
static Term without_broadcast(Formula *f, Term term, const Term *other)
{
    Labels kept = {0};
    unsigned axes = 0;
    for (int axis = 0; term.labels.text[axis]; axis++) {
        int twin = axis_of(&other->labels, term.labels.text[axis]);
        if (twin >= 0 && term.value.shape.dims[axis] == 1 && other->value.shape.dims[twin] != 1)
            axes |= 1U << axis;
        else
            add_label(&kept, term.labels.text[axis]);
    }
    return (Term){STEP(f, lower_squeeze, &term.value, axes), kept};
}

static Labels three_in_a_row(const Labels *first, const Labels *second, const Labels *third)
{
    Labels all = *first;
    for (const char *label = second->text; *label; label++)
        add_label(&all, *label);
    for (const char *label = third->text; *label; label++)
        add_label(&all, *label);
    return all;
}

/* As [batches..., rows, columns]. */
static Value matrices(Formula *f, Term term, const Labels *batches, const Labels *rows,
                      const Labels *columns)
{
    Value value = arranged(f, term, three_in_a_row(batches, rows, columns)).value;
    int first = (int)strlen(batches->text), second = first + (int)strlen(rows->text);
    int64_t dims[MAX_RANK + 2];
    for (int axis = 0; axis < first; axis++)
        dims[axis] = value.shape.dims[axis];
    dims[first] = shape_span(&value.shape, first, second);
    dims[first + 1] = shape_span(&value.shape, second, value.shape.rank);
    Shape shape = {0};
    f->failed = f->failed || !importer_shape(f->importer, dims, first + 2, &shape);
    return reshaped(f, value, shape);
}

static Term contracted(Formula *f, Term a, Term b, const bool *needed)
{
    a = summed(f, without_broadcast(f, a, &b), b.labels.text, needed);
    b = summed(f, without_broadcast(f, b, &a), a.labels.text, needed);
    a = summed(f, a, b.labels.text, needed);
    Labels batches = {0}, rows = {0}, terms = {0}, columns = {0};
    for (const char *label = a.labels.text; *label; label++)
        add_label(axis_of(&b.labels, *label) < 0 ? &rows
                  : needed[(int)*label]          ? &batches
                                                 : &terms,
                  *label);
    for (const char *label = b.labels.text; *label; label++)
        if (axis_of(&a.labels, *label) < 0)
            add_label(&columns, *label);
    Value left = matrices(f, a, &batches, &rows, &terms),
          right = matrices(f, b, &batches, &terms, &columns);
    Term product = {STEP(f, lower_matmul, &left, &right, false),
                    three_in_a_row(&batches, &rows, &columns)};
    int64_t dims[2 * MAX_RANK];
    size_t rank = strlen(product.labels.text);
    for (size_t axis = 0; axis < rank; axis++) {
        char label = product.labels.text[axis];
        const Term *owner = axis < strlen(batches.text)  ? &product
                            : axis_of(&rows, label) >= 0 ? &a
                                                         : &b;
        dims[axis] = owner->value.shape.dims[axis_of(&owner->labels, label)];
    }
    Shape shape = {0};
    f->failed = f->failed || !importer_shape(f->importer, dims, rank, &shape);
    product.value = reshaped(f, product.value, shape);
    return product;
}

/* Two axes with one label become a last axis, which holds their diagonal. */
static Term diagonals_of(Formula *f, Term term)
{
    int rank = term.value.shape.rank, second = 0;
    while (second < rank && axis_of(&term.labels, term.labels.text[second]) == second)
        second++;
    if (second == rank || f->failed)
        return term;
    int first = axis_of(&term.labels, term.labels.text[second]);
    int32_t size = term.value.shape.dims[first];
    if (size != term.value.shape.dims[second])
        FORMULA_FAIL(f, ERROR_INVALID, "the axes of a diagonal differ in size");
    AxisList order = {0};
    Labels labels = {0};
    for (int axis = 0; axis < rank; axis++) {
        if (axis != first && axis != second) {
            order.values[order.count++] = axis;
            add_label(&labels, term.labels.text[axis]);
        }
    }
    order.values[order.count++] = first;
    order.values[order.count++] = second;
    add_label(&labels, term.labels.text[first]);
    Value squares = permuted(f, term.value, order);
    Shape flat = squares.shape;
    flat.rank = rank - 1;
    flat.dims[rank - 2] *= flat.dims[rank - 1];
    squares = reshaped(f, squares, flat);
    AxisRange range = {0, size + 1, size};
    return diagonals_of(f, (Term){STEP(f, lower_slice_axis, &squares, rank - 2, range), labels});
}

bool onnx_einsum(OnnxLayer *layer)
{
    const char *equation = onnx_text(layer, "equation", "");
    int count = layer->input_count;
    CLEANUP(free) Term *terms = must_calloc(count + 1, sizeof *terms);
    for (int i = 0; i < count; i++)
        terms[i].value = layer->inputs[i];
    if (!read_equation(equation, terms, count, &terms[count].labels))
        return fail(layer->importer->error, ERROR_INVALID, "\"%s\" does not fit its operands",
                    equation);

    Formula f = {layer->importer};
    for (int i = 0; i < count; i++)
        terms[i] = diagonals_of(&f, terms[i]);
    Term result = terms[0];
    for (int i = 1; i <= count && !f.failed; i++) {
        bool needed[128] = {0};
        for (int later = MIN(i + 1, count); later <= count; later++)
            for (const char *label = terms[later].labels.text; *label; label++)
                needed[(int)*label] = true;
        result =
            i < count ? contracted(&f, result, terms[i], needed) : summed(&f, result, "", needed);
    }
    return formula_end(&f, arranged(&f, result, terms[count].labels).value, layer->outputs);
}
