/* The metadata and tensors of a GGUF file, versions 2 and 3. The file is untrusted. Nothing is
 * copied: every pointer here is into the file's bytes, which must outlast the Gguf. */
#pragma once

#include "ops/graph.h"

#define GGUF_MAX_ENTRIES 65536 /* of metadata, and of tensors */
#define GGUF_MAX_RANK 4

/* Not terminated, and not known to be UTF-8. */
typedef struct {
    const char *bytes;
    size_t length;
} GgufText;

typedef enum {
    GGUF_U8,
    GGUF_I8,
    GGUF_U16,
    GGUF_I16,
    GGUF_U32,
    GGUF_I32,
    GGUF_F32,
    GGUF_BOOL,
    GGUF_STRING,
    GGUF_ARRAY,
    GGUF_U64,
    GGUF_I64,
    GGUF_F64,
} GgufKind;

typedef struct {
    GgufText key;
    GgufKind kind; /* of an array's elements */
    bool is_array;
    uint64_t count;
    const uint8_t *bytes;
} GgufValue;

typedef struct {
    GgufText name;
    PackedType type;
    Shape shape; /* in weights and row-major, so [outputs, inputs]: the reverse of the file's */
    uint64_t offset, size;
    const uint8_t *bytes;
} GgufTensor;

/* Both lists are sorted by name. */
typedef struct {
    GgufValue *values;
    int value_count;
    GgufTensor *tensors;
    int tensor_count;
} Gguf;

bool gguf_has_magic(const void *bytes, size_t size);

/* Refuses a file that has a tensor of any type but the PackedTypes, and names both. */
bool gguf_open(const void *bytes, size_t size, Gguf **ret, Error *error);
void gguf_free(Gguf *file);
DEFINE_CLEANUP(Gguf, gguf_free)

/* NULL if there is none. */
const GgufValue *gguf_value(const Gguf *file, const char *key);
const GgufTensor *gguf_tensor(const Gguf *file, const char *name);

/* These fail, and name the key, if it is missing or holds something else. A number is finite. */
bool gguf_integer(const Gguf *file, const char *key, int64_t low, int64_t high, int64_t *ret,
                  Error *error);
bool gguf_number(const Gguf *file, const char *key, double *ret, Error *error);
bool gguf_text(const Gguf *file, const char *key, GgufText *ret, Error *error);

bool gguf_text_is(GgufText text, const char *wanted);

/* The start of a text, with a question mark for each byte that is not printable ASCII. */
typedef struct {
    char text[128];
} GgufLabel;
GgufLabel gguf_label(GgufText text);

/* Adds a matrix as the weights of packed_matmul or packed_gather, which borrow the file's bytes.
 * `mapped` says that those are a file's read-only mapping, whose pages may be given back. */
bool gguf_add_packed(Graph *graph, const GgufTensor *tensor, bool mapped, int *ret_index,
                     Error *error);
