#include "formats/job/kernel_sweep.h"

#include <string.h>

#include "base/text_file.h"
#include "formats/job/request.h"
#include "formats/job/user_kernel.h"

#define MAX_OPTIONS_BYTES 2048
#define MAX_FORMULA_BYTES 256
#define MAX_WORK_ITEMS INT32_MAX

#define DIGITS "0123456789"
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_" DIGITS

bool is_identifier(const char *text)
{
    return *text && !strchr(DIGITS, *text) && !text[strspn(text, NAME_CHARACTERS)];
}

static bool check_count(size_t count, Error *error)
{
    if (count == 0)
        return fail(error, ERROR_INVALID, "a list to sweep is empty");
    return count <= MAX_KERNEL_CANDIDATES ||
           fail(error, ERROR_TOO_LARGE,
                "the sweep has %zu candidates or more, over the limit of %d", count,
                MAX_KERNEL_CANDIDATES);
}

/* A new list, of the value alone unless it is a list already. */
static json_t *as_list(json_t *value)
{
    return json_is_array(value) ? json_incref(value) : json_pack("[O]", value);
}

static bool add_options(json_t *sets, const char *first, const char *second, Error *error)
{
    if (strlen(first) + strlen(second) >= MAX_OPTIONS_BYTES)
        return fail(error, ERROR_TOO_LARGE, "a candidate's options are over the limit of %d bytes",
                    MAX_OPTIONS_BYTES);
    json_array_append_new(sets,
                          json_sprintf("%s%s%s", first, *first && *second ? " " : "", second));
    return true;
}

/* A key that starts with "-" is an option itself, which true switches on. Any other is a macro. */
static bool option_text(const char *key, const json_t *value, char **ret, Error *error)
{
    if (*key == '-') {
        bool is_on;
        if (!read_bool(value, &is_on, error))
            return false;
        *ret = must_strdup(is_on ? key : "");
        return true;
    }
    if (!is_identifier(key))
        return fail(error, ERROR_INVALID, "\"%.100s\" cannot be a macro's name", key);
    if (json_is_number(value) || json_is_boolean(value)) {
        double number = json_is_boolean(value) ? json_is_true(value) : json_number_value(value);
        *ret = must_format("-D%s=%.15g", key, number);
        return true;
    }
    if (!json_string_length(value) || strpbrk(json_string_value(value), " \t\r\n"))
        return fail(error, ERROR_INVALID, "a macro's value is a number or one word, got %s",
                    value_text(value).text);
    *ret = must_format("-D%s=%s", key, json_string_value(value));
    return true;
}

/* Replaces each set of options by one for each of the key's values. */
static bool multiply(json_t *sets, const char *key, json_t *given, Error *error)
{
    CLEANUP(json_decref) json_t *values = as_list(given);
    CLEANUP(json_decref) json_t *earlier = json_copy(sets);
    if (!check_count(json_array_size(sets) * json_array_size(values), error))
        return false;
    json_array_clear(sets);
    for (size_t i = 0; i < json_array_size(earlier); i++) {
        for (size_t j = 0; j < json_array_size(values); j++) {
            CLEANUP(free) char *option = NULL;
            if (!option_text(key, json_array_get(values, j), &option, error) ||
                !add_options(sets, json_string_value(json_array_get(earlier, i)), option, error))
                return false;
        }
    }
    return true;
}

static bool list_option_sets(json_t *options, json_t *sets, Error *error)
{
    const char *key;
    json_t *value;
    if (!options || json_is_object(options)) {
        json_array_append_new(sets, json_string(""));
        json_object_foreach (options, key, value)
            if (!multiply(sets, key, value, error))
                return fail_under_key(error, key);
        return true;
    }
    CLEANUP(json_decref) json_t *texts = as_list(options);
    if (json_array_size(texts) == 0)
        return add_options(sets, "", "", error);
    if (!check_count(json_array_size(texts), error))
        return false;
    size_t index;
    json_array_foreach (texts, index, value) {
        if (!json_is_string(value))
            return fail(error, ERROR_INVALID, "expected the compiler's options as text, got %s",
                        value_text(value).text);
        if (!add_options(sets, json_string_value(value), "", error))
            return false;
    }
    return true;
}

/* A number, or a macro that the options define as one. The last definition counts. */
static bool read_factor(const char *word, const char *options, int64_t *ret, Error *error)
{
    CLEANUP(free) char *copy = must_strdup(options);
    const char *text = is_identifier(word) ? NULL : word;
    size_t length = strlen(word);
    for (char *rest = copy, *option; is_identifier(word) && (option = text_next_word(&rest));) {
        if (strncmp(option, "-D", 2) != 0)
            continue;
        const char *definition = option[2] ? option + 2 : text_next_word(&rest);
        if (definition && strncmp(definition, word, length) == 0 && definition[length] == '=')
            text = definition + length + 1;
    }
    if (!text)
        return fail(error, ERROR_INVALID, "the options do not define %s", word);
    CLEANUP(json_decref) json_t *value = json_text(text);
    return read_integer(value, 1, MAX_WORK_ITEMS, ret, error);
}

/* Factors joined by * and /, from left to right. A division rounds up. */
static bool read_size(const json_t *value, const char *options, int64_t *ret, Error *error)
{
    if (!json_is_string(value))
        return read_integer(value, 1, MAX_WORK_ITEMS, ret, error);
    if (json_string_length(value) > MAX_FORMULA_BYTES)
        return fail(error, ERROR_TOO_LARGE, "a size is over the limit of %d characters",
                    MAX_FORMULA_BYTES);
    int64_t size = 1;
    char sign = '*';
    for (const char *rest = json_string_value(value); sign;) {
        size_t length = strcspn(rest, "*/");
        CLEANUP(free) char *word = must_format("%.*s", (int)length, rest);
        int64_t factor;
        if (!read_factor(text_trim(word), options, &factor, error))
            return fail_within(error, "in the size %s", value_text(value).text);
        size = sign == '*' ? size * factor : DIV_UP(size, factor);
        if (size > MAX_WORK_ITEMS)
            return fail(error, ERROR_TOO_LARGE, "the size %s is over the limit of %d",
                        value_text(value).text, MAX_WORK_ITEMS);
        sign = rest[length];
        rest += length + 1;
    }
    *ret = size;
    return true;
}

static bool read_sizes(json_t *given, const char *options, size_t *ret_sizes, int *ret_count,
                       Error *error)
{
    CLEANUP(json_decref) json_t *sizes = as_list(given);
    size_t count = json_array_size(sizes);
    if (count < 1 || count > MAX_LAUNCH_DIMENSIONS)
        return fail(error, ERROR_INVALID, "expected one to three sizes, got %s",
                    value_text(given).text);
    int64_t items = 1;
    for (size_t i = 0; i < count; i++) {
        int64_t size;
        if (!read_size(json_array_get(sizes, i), options, &size, error))
            return false;
        items *= size;
        if (items > MAX_WORK_ITEMS)
            return fail(error, ERROR_TOO_LARGE, "%s is over the limit of %d work-items",
                        value_text(given).text, MAX_WORK_ITEMS);
        ret_sizes[i] = (size_t)size;
    }
    *ret_count = (int)count;
    return true;
}

static bool add_candidate(UserKernel *kernel, const char *options, json_t *global, json_t *group,
                          Error *error)
{
    KernelCandidate *candidate = APPEND(kernel->candidates, kernel->candidate_count);
    candidate->options = must_strdup(options);
    CLEANUP(free) char *all_options = must_format("%s %s", kernel->macros, options);
    if (!read_sizes(global, all_options, candidate->global, &candidate->dimensions, error))
        return fail_under(error, "/global");
    if (json_is_null(group))
        return true;
    int dimensions;
    if (!read_sizes(group, all_options, candidate->local, &dimensions, error))
        return fail_under(error, "/local");
    return dimensions == candidate->dimensions ||
           fail_at(error, ERROR_INVALID, "/local",
                   "the work-group %s must have as many sizes as global, which has %d; to sweep, "
                   "give a list of lists",
                   value_text(group).text, candidate->dimensions);
}

/* A null among them leaves the work-group to the driver. */
static json_t *list_groups(json_t *local)
{
    json_t *first = json_array_get(local, 0);
    bool is_sweep = json_is_array(first) || json_is_null(first);
    return is_sweep ? json_incref(local) : json_pack("[O?]", local);
}

bool kernel_sweep_expand(json_t *options, json_t *global, json_t *local, UserKernel *kernel,
                         Error *error)
{
    CLEANUP(json_decref) json_t *sets = json_array();
    CLEANUP(json_decref) json_t *groups = list_groups(local);
    if (!list_option_sets(options, sets, error))
        return fail_under(error, "/options");
    if (!check_count(json_array_size(sets) * json_array_size(groups), error))
        return fail_under(error, "/local");
    for (size_t i = 0; i < json_array_size(sets); i++)
        for (size_t j = 0; j < json_array_size(groups); j++)
            if (!add_candidate(kernel, json_string_value(json_array_get(sets, i)), global,
                               json_array_get(groups, j), error))
                return false;
    return true;
}
