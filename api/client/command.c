/* Reads the command line. Unlike getopt_long it takes no abbreviations, which a new option would
 * break. */
#include "api/client/command.h"

#include <string.h>

#define LARGEST_ID (INT64_C(1) << 53)

const Option *command_option(const Command *command, size_t index)
{
    for (const OptionGroup *const *group = command->groups;; group++) {
        for (const Option *option = (*group ?: &COMMON_OPTIONS)->options; option->name; option++)
            if (index-- == 0)
                return option;
        if (!*group)
            return NULL;
    }
}

bool group_has_option(const OptionGroup *group, const Option *option)
{
    for (const Option *member = group->options; member->name; member++)
        if (member == option)
            return true;
    return false;
}

static bool find_option(const Command *command, const char *name, const Option **ret, Error *error)
{
    CLEANUP(free) const char **names = NULL;
    size_t count = 0;
    for (const Option *option; (option = command_option(command, count));) {
        *ret = option;
        if (strcmp(option->name, name) == 0)
            return true;
        *APPEND(names, count) = option->name;
    }
    return fail(error, ERROR_INVALID, "unknown option --%.100s; did you mean --%s?", name,
                nearest_name(name, names, count));
}

/* The last four are llama-bench's. */
static const char *long_form(const char *word)
{
    static const char *const SHORT_FORMS[][2] = {
        {"-h", "--help"},  {"-o", "--output"},  {"-p", "--n-prompt"},
        {"-n", "--n-gen"}, {"-d", "--n-depth"}, {"-r", "--runs"},
    };
    for (size_t i = 0; i < COUNT_OF(SHORT_FORMS); i++)
        if (strcmp(word, SHORT_FORMS[i][0]) == 0)
            return SHORT_FORMS[i][1];
    return word;
}

/* Moves `*index` on if the value is the next word. */
static bool read_option(Invocation *invocation, int count, char **words, int *index, Error *error)
{
    const char *word = long_form(words[*index]);
    if (word[1] != '-')
        return fail(error, ERROR_INVALID, "unknown option %.100s; options start with --", word);
    CLEANUP(free) char *name = must_strdup(word + 2);
    name[strcspn(name, "=")] = '\0';
    const Option *option;
    if (!find_option(invocation->command, name, &option, error))
        return false;

    const char *equals = strchr(word, '='), *value = equals ? equals + 1 : "";
    if (equals && !option->value)
        return fail(error, ERROR_INVALID, "--%s takes no value", name);
    if (!equals && option->value) {
        if (*index + 1 == count || strncmp(words[*index + 1], "--", 2) == 0)
            return fail(error, ERROR_INVALID, "--%s needs a value: %s", name, option->value);
        value = words[++*index];
    }
    *APPEND(invocation->arguments, invocation->argument_count) = (Argument){option, value};
    return true;
}

static bool enter_subcommand(Invocation *invocation, const char *name, Error *error)
{
    CLEANUP(free) const char **names = NULL;
    size_t count = 0;
    for (const Command *const *command = invocation->command->subcommands; *command; command++) {
        *APPEND(names, count) = (*command)->name;
        if (strcmp((*command)->name, name) != 0)
            continue;
        CLEANUP(free) char *parent = invocation->path;
        invocation->path = must_format("%s %s", parent, name);
        invocation->command = *command;
        return true;
    }
    return fail(error, ERROR_INVALID, "unknown command \"%.100s\"; did you mean \"%s\"?", name,
                nearest_name(name, names, count));
}

static bool check_operands(const Invocation *invocation, Error *error)
{
    const Command *command = invocation->command;
    if (option_value(invocation, "help") || option_value(invocation, "version"))
        return true;
    if (invocation->operand_count < command->min_operands)
        return fail(error, ERROR_INVALID, "%s needs %s", command->name, command->operands);
    if (invocation->operand_count > command->max_operands)
        return fail(error, ERROR_INVALID, "unexpected argument \"%.100s\"",
                    invocation->operands[command->max_operands]);
    return true;
}

bool invocation_parse(Invocation *invocation, int count, char **words, Error *error)
{
    static char help[] = "--help";
    *invocation = (Invocation){&NNBENCH_COMMAND, must_strdup(NNBENCH_COMMAND.name)};
    bool options_ended = false;
    for (int i = 0; i < count; i++) {
        bool wants_command = invocation->command->subcommands;
        if (wants_command && strcmp(words[i], "help") == 0)
            words[i] = help;

        if (!options_ended && strcmp(words[i], "--") == 0) {
            options_ended = true;
        } else if (!options_ended && words[i][0] == '-' && words[i][1]) {
            if (!read_option(invocation, count, words, &i, error))
                return false;
        } else if (!wants_command) {
            *APPEND(invocation->operands, invocation->operand_count) = words[i];
        } else if (!enter_subcommand(invocation, words[i], error)) {
            return false;
        }
    }
    return check_operands(invocation, error);
}

void invocation_done(Invocation *invocation)
{
    free(invocation->path);
    free(invocation->operands);
    free(invocation->arguments);
}

const char *option_value(const Invocation *invocation, const char *name)
{
    for (int i = invocation->argument_count - 1; i >= 0; i--)
        if (strcmp(invocation->arguments[i].option->name, name) == 0)
            return invocation->arguments[i].value;
    return NULL;
}

bool option_integer(const Invocation *invocation, const char *name, int64_t min, int64_t max,
                    int64_t *ret, Error *error)
{
    CLEANUP(json_decref) json_t *value = json_text(option_value(invocation, name));
    return json_is_null(value) || read_integer(value, min, max, ret, error) ||
           fail_within(error, "--%s", name);
}

bool option_choice(const Invocation *invocation, const char *name, const Choice *choices, int *ret,
                   Error *error)
{
    CLEANUP(json_decref) json_t *value = json_text(option_value(invocation, name));
    return json_is_null(value) || read_choice(value, choices, ret, error) ||
           fail_within(error, "--%s", name);
}

bool operand_id(const Invocation *invocation, int index, int64_t *ret, Error *error)
{
    CLEANUP(json_decref) json_t *value = json_text(invocation->operands[index]);
    return read_integer(value, 1, LARGEST_ID, ret, error) ||
           fail(error, ERROR_INVALID, "an id is a whole number from 1 up, got \"%.100s\"",
                invocation->operands[index]);
}
