#include "api/client/output/output.h"

#include <errno.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#include "api/client/output/lava.h"
#include "api/client/output/profile_view.h"
#include "api/client/output/text.h"

#define OUTPUT_OPTIONS(formats)                                                                    \
    {"format", formats, "By default, what the file's extension suggests"},                         \
        {"json", NULL, "Short for --format json"},                                                 \
    {                                                                                              \
        "output", "FILE", "Write there, not to standard output; also -o"                           \
    }

const OptionGroup REPORT_OPTIONS = {
    "Output", (const Option[]){OUTPUT_OPTIONS("table|json|markdown|csv|junit|lava|bencher"), {0}}};

const OptionGroup VIEW_OPTIONS = {"Output",
                                  (const Option[]){OUTPUT_OPTIONS("table|json|markdown"), {0}}};

const OptionGroup REPORT_OR_HTML_OPTIONS = {
    "Output",
    (const Option[]){OUTPUT_OPTIONS("table|json|markdown|html|csv|junit|lava|bencher"), {0}}};

const OptionGroup VIEW_OR_HTML_OPTIONS = {
    "Output", (const Option[]){OUTPUT_OPTIONS("table|json|markdown|html"), {0}}};

static const Choice FORMATS[] = {
    {"table", FORMAT_TABLE},       {"json", FORMAT_JSON},
    {"markdown", FORMAT_MARKDOWN}, {"md", FORMAT_MARKDOWN},
    {"csv", FORMAT_CSV},           {"junit", FORMAT_JUNIT},
    {"lava", FORMAT_LAVA},         {"bencher", FORMAT_BENCHER},
    {"html", FORMAT_HTML},         {0},
};

static const Choice EXTENSIONS[] = {
    {".json", FORMAT_JSON}, {".md", FORMAT_MARKDOWN}, {".csv", FORMAT_CSV},
    {".xml", FORMAT_JUNIT}, {".html", FORMAT_HTML},   {0},
};

static bool has_group(const Command *command, const OptionGroup *wanted)
{
    for (const OptionGroup *const *group = command->groups; *group; group++)
        if (*group == wanted)
            return true;
    return false;
}

static bool choose_format(Output *output, const Invocation *invocation, Error *error)
{
    int format = output->format;
    const char *extension = output->path ? strrchr(output->path, '.') : NULL;
    for (const Choice *known = EXTENSIONS; extension && known->name; known++)
        if (strcasecmp(extension, known->name) == 0)
            format = known->value;
    bool wants_json = option_value(invocation, "json");
    if (wants_json)
        format = FORMAT_JSON;
    if (!option_choice(invocation, "format", FORMATS, &format, error))
        return false;
    if (wants_json && format != FORMAT_JSON)
        return fail(error, ERROR_INVALID, "--json contradicts --format %s",
                    choice_name(FORMATS, format));
    if (format > FORMAT_MARKDOWN && has_group(invocation->command, &VIEW_OPTIONS))
        return fail(error, ERROR_INVALID, "%s writes a table, json or markdown, not %s",
                    invocation->command->name, choice_name(FORMATS, format));
    if (format > FORMAT_MARKDOWN && format != FORMAT_HTML &&
        has_group(invocation->command, &VIEW_OR_HTML_OPTIONS))
        return fail(error, ERROR_INVALID, "%s writes html, a table, json or markdown, not %s",
                    invocation->command->name, choice_name(FORMATS, format));
    if (format == FORMAT_HTML && has_group(invocation->command, &REPORT_OPTIONS))
        return fail(error, ERROR_INVALID, "%s writes no html; run, suite, show and compare do",
                    invocation->command->name);
    output->format = format;
    return true;
}

static bool can_write(const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0) {
        errno = EISDIR;
        return !S_ISDIR(status.st_mode) && access(path, W_OK) == 0;
    }
    CLEANUP(free) char *copy = must_strdup(path);
    return errno == ENOENT && *path && access(dirname(copy), W_OK | X_OK) == 0;
}

bool output_prepare(Output *output, const Invocation *invocation, Error *error)
{
    const char *path = option_value(invocation, "output");
    output->path = path && strcmp(path, "-") != 0 ? path : NULL;
    return choose_format(output, invocation, error) &&
           profile_options_read(invocation, &output->profile, error) &&
           (!output->path || can_write(output->path) ||
            fail_errno(error, "cannot write %s", output->path));
}

void output_table(Output *output, const Table *table)
{
    table_render(table, output->format == FORMAT_MARKDOWN, &output->text);
}

/* The other formats are printable already. In a file, a quoted cell may keep its line breaks. */
static void make_csv_printable(Buffer *text, bool is_terminal)
{
    Buffer printable = {0};
    for (char *rest = text->bytes, *end; rest && (end = strstr(rest, "\r\n")); rest = end + 2) {
        *end = '\0';
        add_printable(&printable, rest, is_terminal ? "" : "\t\n");
        buffer_add_text(&printable, is_terminal ? "\n" : "\r\n");
    }
    buffer_done(text);
    *text = printable;
}

bool output_flush(Output *output, Error *error)
{
    if (!output->stream)
        output->stream = output->path ? fopen(output->path, "we") : stdout;
    if (output->stream && output->format == FORMAT_CSV)
        make_csv_printable(&output->text, isatty(fileno(output->stream)));
    size_t size = output->text.size;
    if (size && output->format == FORMAT_LAVA && !output->path) {
        CLEANUP(free) char *signals = buffer_take(&output->text);
        return lava_send_signals(signals, stdout, error);
    }
    if (!output->stream || fwrite(output->text.bytes ?: "", 1, size, output->stream) != size ||
        fflush(output->stream) != 0)
        return fail_errno(error, "cannot write %s", output->path ?: "the output");
    buffer_done(&output->text);
    return true;
}

bool output_view(Output *output, const json_t *document, const Table *first, const Table *second,
                 Error *error)
{
    if (output->format == FORMAT_JSON) {
        add_json(&output->text, document);
    } else {
        output_table(output, first ?: &(Table){0});
        output_table(output, second ?: &(Table){0});
    }
    return output_flush(output, error);
}

void output_done(Output *output)
{
    if (output->stream && output->stream != stdout)
        fclose(output->stream);
    buffer_done(&output->text);
}
