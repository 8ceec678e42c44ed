#include "base/json_parse.h"

/* The text, the lexer's copy of a token, which doubles as it grows, and the string made of it. */
#define COST_OF_ANY_BYTE 4

#define MALLOC_HEADER_BYTES 8
#define MALLOC_ALIGNMENT 16

static _Thread_local bool is_parsing, has_run_out;
static _Thread_local uint64_t allocated_bytes;

static void *allocate(size_t size)
{
    void *memory = malloc(size);
    has_run_out |= !memory;
    allocated_bytes += ROUND_UP(size + MALLOC_HEADER_BYTES, MALLOC_ALIGNMENT);
    return is_parsing ? memory : must_have(memory);
}

void json_start(void)
{
    json_set_alloc_funcs(allocate, free);
    json_object_seed(0);
}

uint64_t json_parse_cost(const char *text, size_t size)
{
    /* What jansson allocates, with 64-bit pointers, for the thing that each character starts. They
     * count inside strings too, so the sum is high enough in any encoding, and for broken text. */
    static const uint16_t COSTS[256] = {
        ['{'] = 256, ['['] = 160, [','] = 48, [':'] = 48, ['"'] = 24};
    uint64_t cost = COST_OF_ANY_BYTE * (uint64_t)size;
    for (size_t i = 0; i < size; i++)
        cost += COSTS[(uint8_t)text[i]];
    return cost;
}

uint64_t json_memory(const json_t *value)
{
    uint64_t before = allocated_bytes;
    json_decref(json_deep_copy(value));
    return allocated_bytes - before;
}

bool json_parse(const char *text, size_t size, size_t flags, json_t **ret,
                json_error_t *ret_problem, Error *error)
{
    json_error_t own_problem, *problem = ret_problem ?: &own_problem;
    is_parsing = true;
    has_run_out = false;
    CLEANUP(json_decref) json_t *value = json_loadb(text, size, flags, problem);
    is_parsing = false;
    if (has_run_out)
        return fail(error, ERROR_NO_MEMORY, "memory ran out while %zu bytes of JSON were read",
                    size);
    if (!value)
        return fail(error, ERROR_SYNTAX, "%s", problem->text);
    *ret = TAKE(value);
    return true;
}
