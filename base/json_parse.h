/* JSON from text whose size someone else chooses. Parsed, it can take a hundred times its bytes. */
#pragma once

#include "base/json.h"

/* Before any other use of jansson. From then on it too ends the process when memory runs out,
 * except in json_parse; by itself it would silently drop members. */
void json_start(void);

/* The memory that parsing the text takes at most, the text itself included. */
uint64_t json_parse_cost(const char *text, size_t size);

/* A little more than a value takes, found by making a copy of it. */
uint64_t json_memory(const json_t *value);

/* Fails with ERROR_NO_MEMORY, or else with ERROR_SYNTAX. `ret_problem` may be NULL. */
bool json_parse(const char *text, size_t size, size_t flags, json_t **ret,
                json_error_t *ret_problem, Error *error);
