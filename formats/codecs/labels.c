#include "formats/codecs/labels.h"

#include <string.h>

#include "base/text.h"
#include "base/text_file.h"

#define MAX_CLASSES (1 << 20)
#define BLANKS " \t"
#define BACKGROUND "background"

bool labels_parse(const void *bytes, size_t size, Labels **ret, Error *error)
{
    if (size > MAX_LABELS_BYTES)
        return fail(error, ERROR_TOO_LARGE, "the labels file has %zu bytes; the limit is %d", size,
                    MAX_LABELS_BYTES);
    CLEANUP(free) char *text = NULL;
    if (!text_to_string(bytes, size, &text, error))
        return false;
    CLEANUP(labels_free) Labels *labels = must_calloc(1, sizeof *labels);
    for (char *rest = text, *line; (line = text_next_line(&rest));) {
        if (labels->count == MAX_CLASSES)
            return fail(error, ERROR_TOO_LARGE, "the labels file has more than %d lines",
                        MAX_CLASSES);
        *APPEND(labels->names, labels->count) = *line ? must_strdup(line) : NULL;
    }
    while (labels->count > 0 && !labels->names[labels->count - 1])
        labels->count--;
    if (labels->count == 0)
        return fail(error, ERROR_INVALID, "the labels file has no labels");
    *ret = TAKE(labels);
    return true;
}

void labels_free(Labels *labels)
{
    if (!labels)
        return;
    for (int32_t i = 0; i < labels->count; i++)
        free(labels->names[i]);
    free(labels->names);
    free(labels);
}

const char *labels_name(const Labels *labels, int64_t index)
{
    return index >= 0 && index < labels->count ? labels->names[index] : NULL;
}

typedef struct {
    Labels *labels;
    int64_t class_count;
    const char *file;
    json_t *warnings;
} Fit;

#define assume(fit, format, ...)                                                                   \
    warning_add((fit)->warnings, "labels_assumed", "%s " format ".", (fit)->file, __VA_ARGS__)

static bool is_filler(const char *line)
{
    return !line || strncmp(line, "# ", 2) == 0;
}

static int32_t count_named(const Labels *labels)
{
    int32_t named = 0;
    for (int32_t i = 0; i < labels->count; i++)
        named += !is_filler(labels->names[i]);
    return named;
}

/* Gives the name that follows a line's number, or NULL if the line has no such form. A dictionary
 * with an entry on each line has it too, and so does CSV that quotes every cell. */
static const char *split_number(const char *line, int32_t *ret_number)
{
    line += *line == '{';
    bool is_quoted = *line == '"';
    line += is_quoted;
    size_t digits = strspn(line, "0123456789");
    if (is_quoted && line[digits] != '"')
        return NULL;
    const char *number_end = line + digits + is_quoted, *name = number_end;
    name += strspn(name, BLANKS);
    bool is_spaced_mark = *name && strchr(".-)", *name) && name[1] && strchr(BLANKS, name[1]);
    if (is_spaced_mark || (*name && strchr(":,;=", *name)))
        name += 1 + strspn(name + 1, BLANKS);
    if (digits == 0 || digits > 7 || name == number_end || !*name)
        return NULL;
    *ret_number = (int32_t)strtol(line, NULL, 10);
    return *ret_number < MAX_CLASSES ? name : NULL;
}

static char *unquoted_copy(const char *name)
{
    size_t length = strlen(name);
    while (length > 1 && strchr(",;", name[length - 1]))
        length--;
    const char *close = *name == '\'' || *name == '"' ? strrchr(name + 1, *name) : NULL;
    if (close && close[1 + strspn(close + 1, ",;}")] == '\0')
        return must_format("%.*s", (int)(close - name - 1), name + 1);
    return must_format("%.*s", (int)length, name);
}

/* NULL unless most lines start with a number of their own. The same name after each number is a
 * unit, as in "20 km/h". `ret_skipped` is the first line without a number, or NULL. */
static Labels *by_number(const Labels *lines, const char **ret_skipped)
{
    CLEANUP(labels_free) Labels *labels = must_calloc(1, sizeof *labels);
    labels->names = must_calloc(MAX_CLASSES, sizeof *labels->names); /* mostly never touched */
    int32_t numbered = 0, repeated = 0;
    const char *previous = "";
    *ret_skipped = NULL;
    for (int32_t i = 0; i < lines->count; i++) {
        if (is_filler(lines->names[i]))
            continue;
        int32_t number;
        const char *name = split_number(lines->names[i], &number);
        if (!name) {
            *ret_skipped = *ret_skipped ?: lines->names[i];
            continue;
        }
        labels->count = MAX(labels->count, number + 1);
        if (labels->names[number])
            return NULL;
        labels->names[number] = unquoted_copy(name);
        numbered++;
        repeated += strcmp(name, previous) == 0;
        previous = name;
    }
    bool are_units = repeated > 0 && 2 * repeated >= numbered - 1;
    return 2 * numbered > count_named(lines) && !are_units ? TAKE(labels) : NULL;
}

static bool take_numbers(const Fit *fit)
{
    const char *skipped;
    CLEANUP(labels_free) Labels *numbered = by_number(fit->labels, &skipped);
    if (!numbered)
        return false;
    bool lines_fit = llabs(count_named(fit->labels) - fit->class_count) <= 1;
    if (lines_fit && numbered->count > fit->class_count + 1)
        return false;
    if (skipped)
        assume(fit,
               "numbers its classes, so lines without a number, such as \"%.60s\", were skipped",
               skipped);
    Labels lines = *fit->labels;
    *fit->labels = *numbered;
    *numbered = lines;
    return true;
}

/* Where the lines are as many as the classes, a blank one may hold a class's place. */
static void drop_fillers(const Fit *fit)
{
    Labels *labels = fit->labels;
    int32_t first = 0, kept = 0;
    while (first < labels->count && !is_filler(labels->names[first]))
        first++;
    if (first == labels->count)
        return;
    if (labels->count == fit->class_count) {
        assume(fit, "has a line for each class, so line %d, a blank or a comment, counted as one",
               first + 1);
        return;
    }
    for (int32_t i = 0; i < labels->count; i++) {
        if (is_filler(labels->names[i]))
            free(labels->names[i]);
        else
            labels->names[kept++] = labels->names[i];
    }
    labels->count = kept;
}

static bool is_background(const char *name)
{
    return name && strcasestr(name, BACKGROUND) && strlen(name) <= strlen("__" BACKGROUND "__");
}

/* ImageNet's lists and networks come with and without a background class, usually the first. */
static void align_background(const Fit *fit)
{
    Labels *labels = fit->labels;
    int64_t surplus = labels->count - fit->class_count;
    if (llabs(surplus) > 1 || labels->count == 0) {
        warning_add(fit->warnings, "labels_mismatch",
                    "%s has %d labels, but there are %lld classes.", fit->file, labels->count,
                    (long long)fit->class_count);
        return;
    }
    const char *first = labels->names[0], *last = labels->names[labels->count - 1];
    if (surplus == 0 && is_background(last)) {
        assume(fit,
               "ends in \"%s\", which was taken for the last class; many networks have it first",
               last);
    } else if (surplus == 1 && is_background(last)) {
        free(labels->names[--labels->count]);
    } else if (surplus == 1) {
        if (first && !is_background(first))
            assume(fit, "has one name too many, so the first, \"%.60s\", was left out", first);
        free(labels->names[0]);
        memmove(labels->names, labels->names + 1, --labels->count * sizeof *labels->names);
    } else if (surplus == -1 && (!first || is_background(first))) {
        assume(fit, "has one name too few, so class %d has none", labels->count);
    } else if (surplus == -1) {
        assume(fit, "has one name too few, so class 0 was taken for \"%s\"", BACKGROUND);
        *APPEND(labels->names, labels->count) = NULL;
        memmove(labels->names + 1, labels->names, (labels->count - 1) * sizeof *labels->names);
        labels->names[0] = must_strdup(BACKGROUND);
    }
}

static void check_encoding(const Fit *fit)
{
    for (int32_t i = 0; i < fit->labels->count; i++) {
        if (fit->labels->names[i] && !text_is_utf8(fit->labels->names[i])) {
            assume(fit, "is not UTF-8 in line %d, so such letters are shown as \"?\"", i + 1);
            return;
        }
    }
}

void labels_fit(Labels *labels, int64_t class_count, const char *file, json_t *warnings)
{
    Fit fit = {labels, class_count, file, warnings};
    check_encoding(&fit);
    if (!take_numbers(&fit))
        drop_fillers(&fit);
    align_background(&fit);
}
