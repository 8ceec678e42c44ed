#include "ops/import/tflite/flatbuffer.h"

#include <string.h>

#define OFFSET_SIZE 4

static void mark_damaged(FlatFile *file, uint64_t wanted_size)
{
    if (!file->damaged)
        file->wanted_size = wanted_size;
    file->damaged = true;
}

const uint8_t *flat_range(FlatFile *file, uint64_t position, uint64_t size)
{
    if (position <= file->size && size <= file->size - position)
        return file->bytes + position;
    mark_damaged(file, position + size);
    return NULL;
}

static uint64_t read_unsigned(FlatFile *file, uint64_t position, int size)
{
    const uint8_t *bytes = flat_range(file, position, (uint64_t)size);
    uint64_t number = 0;
    for (int i = size - 1; bytes && i >= 0; i--)
        number = number << 8 | bytes[i];
    return number;
}

static int64_t read_signed(FlatFile *file, uint64_t position, int size)
{
    uint64_t sign = UINT64_C(1) << (8 * size - 1);
    return (int64_t)((read_unsigned(file, position, size) ^ sign) - sign);
}

static uint64_t follow_offset(FlatFile *file, uint64_t position)
{
    return position + read_unsigned(file, position, OFFSET_SIZE);
}

/* A table starts with the distance back to its vtable: two sizes, then each field's offset. */
static FlatTable table_at(FlatFile *file, uint64_t position)
{
    uint64_t vtable = position - (uint64_t)read_signed(file, position, OFFSET_SIZE);
    uint64_t vtable_size = read_unsigned(file, vtable, 2);
    if (vtable_size < 4)
        mark_damaged(file, 0);
    if (file->damaged || !flat_range(file, vtable, vtable_size))
        return (FlatTable){.file = file};
    return (FlatTable){file, position, vtable + 4, (int)(vtable_size - 4) / 2, true};
}

FlatTable flat_root(FlatFile *file)
{
    return table_at(file, follow_offset(file, 0));
}

/* 0 for a field that is left out. */
static uint64_t field_position(const FlatTable *table, int field)
{
    if (field >= table->field_count)
        return 0;
    uint64_t offset = read_unsigned(table->file, table->field_offsets + 2 * (uint64_t)field, 2);
    return offset ? table->position + offset : 0;
}

int64_t flat_integer(const FlatTable *table, int field, int size, int64_t fallback)
{
    uint64_t position = field_position(table, field);
    return position ? read_signed(table->file, position, size) : fallback;
}

float flat_float(const FlatTable *table, int field)
{
    int32_t bits = (int32_t)flat_integer(table, field, sizeof bits, 0);
    float real;
    memcpy(&real, &bits, sizeof real);
    return real;
}

FlatTable flat_table(const FlatTable *table, int field)
{
    uint64_t position = field_position(table, field);
    if (!position)
        return (FlatTable){.file = table->file};
    return table_at(table->file, follow_offset(table->file, position));
}

FlatVector flat_vector(const FlatTable *table, int field, int element_size)
{
    FlatVector vector = {.file = table->file, .element_size = element_size};
    uint64_t position = field_position(table, field);
    if (!position)
        return vector;
    position = follow_offset(table->file, position);
    uint64_t count = read_unsigned(table->file, position, OFFSET_SIZE);
    if (flat_range(table->file, position + OFFSET_SIZE, count * (uint64_t)element_size)) {
        vector.position = position + OFFSET_SIZE;
        vector.count = (uint32_t)count;
    }
    return vector;
}

FlatVector flat_tables(const FlatTable *table, int field)
{
    return flat_vector(table, field, OFFSET_SIZE);
}

const void *flat_elements(const FlatVector *vector)
{
    return vector->file->bytes + vector->position;
}

static bool has_element(const FlatVector *vector, uint64_t index)
{
    if (index >= vector->count)
        mark_damaged(vector->file, 0);
    return index < vector->count;
}

int64_t flat_integer_at(const FlatVector *vector, uint64_t index)
{
    if (!has_element(vector, index))
        return 0;
    return read_signed(vector->file, vector->position + index * (uint64_t)vector->element_size,
                       vector->element_size);
}

FlatTable flat_table_at(const FlatVector *vector, uint64_t index)
{
    if (!has_element(vector, index))
        return (FlatTable){.file = vector->file};
    return table_at(vector->file,
                    follow_offset(vector->file, vector->position + index * OFFSET_SIZE));
}
