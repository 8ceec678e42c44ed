#include "api/client/help.h"

#include <ctype.h>
#include <string.h>

#define HELP_COLUMN 26

static void print_entry(FILE *stream, const char *term, const char *help)
{
    if (strlen(term) + 4 > HELP_COLUMN)
        fprintf(stream, "  %s\n%*s%s\n", term, HELP_COLUMN, "", help);
    else
        fprintf(stream, "  %-*s%s\n", HELP_COLUMN - 2, term, help);
}

static void print_group(FILE *stream, const OptionGroup *group)
{
    fprintf(stream, "\n%s:\n", group->title);
    for (const Option *option = group->options; option->name; option++) {
        CLEANUP(free) char *term = must_format("--%s %s", option->name, option->value ?: "");
        print_entry(stream, term, option->help);
    }
}

static void print_examples(FILE *stream, const char *examples)
{
    fputs("\nExamples:\n", stream);
    while (*examples) {
        int length = (int)strcspn(examples, "\n");
        fprintf(stream, "  %.*s\n", length, examples);
        examples += length + (examples[length] == '\n');
    }
}

void help_print(const Invocation *invocation, FILE *stream)
{
    const Command *command = invocation->command;
    const char *operands = command->subcommands ? "COMMAND" : command->operands;
    fprintf(stream, "Usage: %s%s%s [OPTION]...\n\n%s.\n", invocation->path, operands ? " " : "",
            operands ?: "", command->summary);
    if (command->subcommands) {
        fputs("\nCommands:\n", stream);
        for (const Command *const *child = command->subcommands; *child; child++)
            print_entry(stream, (*child)->name, (*child)->summary);
    }
    if (command->details)
        fprintf(stream, "\n%s", command->details);
    if (command->examples)
        print_examples(stream, command->examples);
    for (const OptionGroup *const *group = command->groups; *group; group++)
        print_group(stream, *group);
    print_group(stream, &COMMON_OPTIONS);
}

static void print_words(const char *words)
{
    for (; *words; words++)
        putchar(*words == ' ' || *words == '|' ? '\n' : *words);
    putchar('\n');
}

void completions_print(int count, char **words)
{
    Invocation invocation;
    Error ignored;
    invocation_parse(&invocation, count, words, &ignored);
    const Command *command = invocation.command;
    invocation_done(&invocation);

    const Option *option;
    const char *last = count ? words[count - 1] : "";
    last = strcmp(last, "-o") == 0 ? "--output" : last;
    for (size_t i = 0; strncmp(last, "--", 2) == 0 && (option = command_option(command, i)); i++) {
        const char *value = option->value;
        if (!value || strcmp(option->name, last + 2) != 0)
            continue;
        if (islower((unsigned char)*value) || strcmp(value, "FILE") == 0)
            print_words(value);
        return;
    }
    for (size_t i = 0; (option = command_option(command, i)); i++)
        printf("--%s\n", option->name);
    for (const Command *const *child = command->subcommands; child && *child; child++)
        puts((*child)->name);
    if (command->completions)
        print_words(command->completions);
}
