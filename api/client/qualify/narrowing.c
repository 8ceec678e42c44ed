#include "api/client/qualify/narrowing.h"

#include <string.h>

#include "ops/tensor.h"

const OptionGroup NARROWING_OPTIONS = {
    "Checking only a part; each is repeatable, and takes a list with commas",
    (const Option[]){
        {"only", "clocks|kernels|checksums|mobilenet", "These parts", "part"},
        {"family", "NAME", "These families of kernels; implies --only kernels", "family"},
        {"storage", "buffer|image", "Kernels in this storage; likewise", "storage"},
        {"dtype", "f32|f16|qasymm8|qasymm8_signed|i32|i64|bool", "These types", "dtype"},
        {0},
    },
};

static bool has_item(const json_t *list, const json_t *item)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_equal(json_array_get(list, i), item))
            return true;
    return false;
}

/* Gives the word's proper spelling. */
static bool read_word(const char *member, const char *word, const json_t *families, json_t **ret,
                      Error *error)
{
    static const Choice PARTS[] = {
        {"clocks", 0}, {"kernels", 1}, {"checksums", 2}, {"mobilenet", 3}, {0}};
    static const Choice STORAGES[] = {{"buffer", 0}, {"image", 1}, {0}};
    CLEANUP(json_decref) json_t *given = json_text(word);
    if (strcmp(member, "family") == 0) {
        if (!has_item(families, given))
            return fail(error, ERROR_INVALID,
                        "there is no family of kernels \"%.100s\"; --list shows them", word);
        *ret = TAKE(given);
        return true;
    }
    const Choice *choices = strcmp(member, "part") == 0    ? PARTS
                            : strcmp(member, "dtype") == 0 ? ANY_DTYPE_CHOICES
                                                           : STORAGES;
    int value;
    if (!read_choice(given, choices, &value, error))
        return false;
    *ret = json_string(choice_name(choices, value));
    return true;
}

static bool add_words(json_t *narrowing, const Argument *argument, const json_t *families,
                      Error *error)
{
    const char *member = argument->option->field;
    if (!json_object_get(narrowing, member))
        json_object_set_new(narrowing, member, json_array());
    CLEANUP(free) char *words = must_strdup(argument->value);
    for (char *rest = words, *word; (word = strsep(&rest, ","));) {
        json_t *proper;
        if (!read_word(member, word, families, &proper, error))
            return fail_within(error, "--%s", argument->option->name);
        json_array_append_new(json_object_get(narrowing, member), proper);
    }
    return true;
}

bool narrowing_read(const Invocation *invocation, const json_t *families, json_t **ret,
                    Error *error)
{
    CLEANUP(json_decref) json_t *narrowing = json_object();
    for (const Argument *each = invocation->arguments;
         each < invocation->arguments + invocation->argument_count; each++)
        if (group_has_option(&NARROWING_OPTIONS, each->option) &&
            !add_words(narrowing, each, families, error))
            return false;
    if (!json_at(narrowing, "part") &&
        (json_at(narrowing, "family") || json_at(narrowing, "storage")))
        json_object_set_new(narrowing, "part", json_pack("[s]", "kernels"));
    *ret = TAKE(narrowing);
    return true;
}

static bool is_kept(json_t *narrowing, const json_t *check)
{
    const char *member;
    json_t *values;
    json_object_foreach (narrowing, member, values)
        if (json_at(check, member) && !has_item(values, json_at(check, member)))
            return false;
    return true;
}

void narrowing_apply(json_t *narrowing, json_t *checks)
{
    for (size_t i = json_array_size(checks); i-- > 0;)
        if (!is_kept(narrowing, json_array_get(checks, i)))
            json_array_remove(checks, i);
}
