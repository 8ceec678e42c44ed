/* Reads FlatBuffers that nobody has verified.
 *
 * Every access is checked against the file's size. One that fails marks the file as damaged and
 * gives the default, an absent table or an empty vector, so a caller reads on and asks later. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    const uint8_t *bytes;
    uint64_t size;
    bool damaged;
    uint64_t wanted_size; /* how far the first failed access reached */
} FlatFile;

/* An absent table has no fields. */
typedef struct {
    FlatFile *file;
    uint64_t position, field_offsets;
    int field_count;
    bool present;
} FlatTable;

typedef struct {
    FlatFile *file;
    uint64_t position;
    uint32_t count;
    int element_size;
} FlatVector;

/* NULL unless the whole range lies in the file. */
const uint8_t *flat_range(FlatFile *file, uint64_t position, uint64_t size);

FlatTable flat_root(FlatFile *file);

/* Fields, by their number in the schema. Integers are signed, of `size` bytes. */
int64_t flat_integer(const FlatTable *table, int field, int size, int64_t fallback);
float flat_float(const FlatTable *table, int field);
FlatTable flat_table(const FlatTable *table, int field);
FlatVector flat_vector(const FlatTable *table, int field, int element_size); /* a string too */
FlatVector flat_tables(const FlatTable *table, int field);

const void *flat_elements(const FlatVector *vector);
int64_t flat_integer_at(const FlatVector *vector, uint64_t index);
FlatTable flat_table_at(const FlatVector *vector, uint64_t index);
