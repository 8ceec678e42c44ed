/* Each command is described once. Dispatch, --help and shell completion all read these tables.
 * Scripts depend on the names of commands and options, and on the exit codes: only add to them. */
#pragma once

#include "base/fields.h"

typedef enum {
    EXIT_OK = 0,
    EXIT_JOB_FAILED = 1,
    EXIT_BAD_INPUT = 2,
    EXIT_NO_DAEMON = 3,
    EXIT_REGRESSION = 4,
    EXIT_OUTPUT_CHANGED = 5,
    EXIT_NOT_COMPARED = 6,
} ExitCode;

/* What an option puts at its `field` of a request. */
typedef enum {
    SETS_TEXT,
    SETS_VALUE, /* JSON, a list of numbers such as 1,2 or 1x2, or else text */
    SETS_ITEM,  /* one more string of a list */
    SETS_NAMED, /* NAME=VALUE, at NAME under the field */
    SETS_SHAPE, /* NAME=SHAPE, likewise, where a dot is part of the name */
    SETS_SIZES, /* numbers or formulas, between commas */
    SETS_GROUP, /* one more such list, of a list of them */
    SETS_MACRO, /* NAME=A,B: the words between commas, at NAME under the field */
    SETS_KEY,   /* true, at the value under the field */
    SETS_TRUE,
    SETS_FALSE,
} Setting;

/* A table of options ends with a NULL name. */
typedef struct {
    const char *name;
    const char *value; /* NULL for a switch. "a|b" completes to those words, "FILE" to paths */
    const char *help;
    const char *field; /* a dotted path, if the option stands for a field of a request or query */
    Setting setting;
} Option;

typedef struct {
    const char *title;
    const Option *options;
} OptionGroup;

typedef struct Invocation Invocation;
typedef struct Command Command;

#define MAX_OPTION_GROUPS 16
#define ANY_NUMBER INT32_MAX

struct Command {
    const char *name;
    const char *operands; /* as the usage line shows them */
    int min_operands, max_operands;
    const char *summary;
    const char *details;  /* whole lines; may be NULL */
    const char *examples; /* likewise */
    const OptionGroup *groups[MAX_OPTION_GROUPS + 1];
    const char *completions; /* words that an operand may be; "FILE" stands for any path */

    /* One of these two. A list of commands ends with NULL. */
    bool (*run)(Invocation *invocation, Error *error);
    const Command *const *subcommands;
};

typedef struct {
    const Option *option;
    const char *value; /* "" for a switch */
} Argument;

struct Invocation {
    const Command *command;
    char *path; /* such as "nnbench tuning export" */
    const char **operands;
    int operand_count;
    Argument *arguments; /* in the order given */
    int argument_count;

    /* A command sets this when it did its work and the news is bad. When it fails and leaves this
     * alone, the code follows from the error's kind. */
    ExitCode exit_code;
};

extern const Command NNBENCH_COMMAND;

/* The options that every command takes, before or after its name. */
extern const OptionGroup COMMON_OPTIONS;

/* On failure too, `invocation` holds what was understood, and needs invocation_done. */
bool invocation_parse(Invocation *invocation, int count, char **words, Error *error);
void invocation_done(Invocation *invocation);

/* The last value given for an option, or NULL. */
const char *option_value(const Invocation *invocation, const char *name);

/* These leave `ret` alone if the option was not given. */
bool option_integer(const Invocation *invocation, const char *name, int64_t min, int64_t max,
                    int64_t *ret, Error *error);
bool option_choice(const Invocation *invocation, const char *name, const Choice *choices, int *ret,
                   Error *error);

/* The id of a job or suite. */
bool operand_id(const Invocation *invocation, int index, int64_t *ret, Error *error);

/* Counts through the command's own options and then the common ones; NULL past the last. */
const Option *command_option(const Command *command, size_t index);

bool group_has_option(const OptionGroup *group, const Option *option);
