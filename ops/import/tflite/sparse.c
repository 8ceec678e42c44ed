/* Expands TFLite's sparse constants.
 *
 * The elements are the leaves of a tree with a level for each axis, in any order, and then one for
 * each axis of a block. A dense level has every index under each parent. A compressed one lists
 * them, with `segments` saying where each parent's part of the list starts. */
#include <string.h>

#include "ops/import/tflite/tensors.h"

/* Field numbers of the schema's tables. */
enum { SPARSITY_ORDER, SPARSITY_BLOCK_MAP, SPARSITY_LEVELS };
enum { LEVEL_FORMAT, LEVEL_DENSE_SIZE, LEVEL_SEGMENTS_TYPE, LEVEL_INDICES_TYPE = 4 };

typedef struct {
    bool compressed;
    int64_t size, stride; /* the stride is in the dense tensor */
    FlatVector segments, indices;
} Level;

typedef struct {
    Level levels[2 * MAX_RANK];
    int level_count;
    const char *stored;
    int64_t stored_count;
    char *dense;
    size_t element_size;
} Expansion;

/* A union of lists of int32, uint16 or uint8, whose type is in the field before it. */
static FlatVector read_list(const FlatTable *level, int type_field)
{
    int64_t type = flat_integer(level, type_field, 1, 0);
    FlatTable list = flat_table(level, type_field + 1);
    return flat_vector(&list, 0, type == 1 ? 4 : type == 2 ? 2 : 1);
}

/* -1 past the end. */
static int64_t entry(const FlatVector *list, int64_t index)
{
    if (index >= list->count)
        return -1;
    return flat_integer_at(list, (uint64_t)index) & ((INT64_C(1) << 8 * list->element_size) - 1);
}

/* From the innermost level out, since a block's level divides its axis for the levels above. */
static bool read_levels(const FlatTable *sparsity, const Shape *shape, Expansion *expansion)
{
    FlatVector order = flat_vector(sparsity, SPARSITY_ORDER, 4);
    FlatVector block_map = flat_vector(sparsity, SPARSITY_BLOCK_MAP, 4);
    FlatVector levels = flat_tables(sparsity, SPARSITY_LEVELS);
    int rank = shape->rank;
    if (block_map.count > (uint32_t)rank || order.count != rank + block_map.count ||
        levels.count != order.count)
        return false;
    expansion->level_count = (int)order.count;
    Shape left = *shape;
    unsigned seen = 0;
    for (int i = expansion->level_count - 1; i >= 0; i--) {
        FlatTable table = flat_table_at(&levels, (uint64_t)i);
        int64_t walked = entry(&order, i), format = flat_integer(&table, LEVEL_FORMAT, 1, 0);
        if (walked < 0 || walked >= order.count || seen >> walked & 1 ||
            (walked < rank) != (i < rank) || format < 0 || format > 1)
            return false;
        seen |= 1U << walked;
        int64_t axis = i < rank ? walked : entry(&block_map, walked - rank);
        if (axis < 0 || axis >= rank)
            return false;
        int64_t stated = flat_integer(&table, LEVEL_DENSE_SIZE, 4, 0);
        int64_t size = i < rank ? left.dims[axis] : stated;
        if (size < 1 || left.dims[axis] % size != 0 || (format == 0 && size != stated))
            return false;
        expansion->levels[i] = (Level){
            .compressed = format == 1,
            .size = size,
            .stride = shape_span(shape, (int)axis, rank) / left.dims[axis],
            .segments = read_list(&table, LEVEL_SEGMENTS_TYPE),
            .indices = read_list(&table, LEVEL_INDICES_TYPE),
        };
        left.dims[axis] /= (int32_t)size;
    }
    return true;
}

/* `node` counts the nodes of its depth. No parent has more children than its level's size, so the
 * work is bounded by the dense tensor's size. */
static bool expand(const Expansion *expansion, int depth, int64_t node, int64_t offset)
{
    if (depth == expansion->level_count) {
        size_t size = expansion->element_size;
        if (node < expansion->stored_count)
            memcpy(expansion->dense + (size_t)offset * size,
                   expansion->stored + (size_t)node * size, size);
        return node < expansion->stored_count;
    }
    const Level *level = &expansion->levels[depth];
    int64_t first = level->compressed ? entry(&level->segments, node) : node * level->size;
    int64_t end = level->compressed ? entry(&level->segments, node + 1) : first + level->size;
    if (first < 0 || end < first || end - first > level->size)
        return false;
    for (int64_t child = first; child < end; child++) {
        int64_t index = level->compressed ? entry(&level->indices, child) : child - first;
        if (index < 0 || index >= level->size ||
            !expand(expansion, depth + 1, child, offset + index * level->stride))
            return false;
    }
    return true;
}

bool tflite_densify(Importer *importer, const FlatTable *sparsity, int64_t stored_count,
                    Value *value)
{
    Expansion expansion = {.stored = value->data,
                           .stored_count = stored_count,
                           .element_size = dtype_size(value->dtype)};
    if (!read_levels(sparsity, &value->shape, &expansion))
        return fail(importer->error, ERROR_INVALID, "the sparse layout of \"%s\" does not fit %s",
                    value->name, shape_text(&value->shape).text);
    expansion.dense = importer_allocate(importer, (uint64_t)shape_elements(&value->shape) *
                                                      expansion.element_size);
    if (!expansion.dense)
        return false;
    value->data = expansion.dense;
    return expand(&expansion, 0, 0, 0) ||
           fail(importer->error, ERROR_INVALID,
                "the sparse tensor \"%s\" has an index outside its shape or its elements",
                value->name);
}
