#include "api/client/output/profile_view.h"

#include <string.h>

#include "api/client/output/text.h"

#define USUAL_ROWS 10

const OptionGroup PROFILE_OPTIONS = {
    "Showing a profile",
    (const Option[]){
        {"group-by", "op|block|variant", "What to total the layers by; op by default"},
        {"match", "TEXT", "Only layers with this in their name, operator or variant"},
        {"rows", "N", "Rows in each table; 10 by default, and 0 for all, with layers in order"},
        {0},
    },
};

static const Choice GROUPINGS[] = {{"op", 0}, {"block", 1}, {"variant", 2}, {0}};
static const char *const GROUP_HEADERS[] = {
    "Operator|>Layers|>ms|>Share", "Block|>Layers|>ms|>Share", "Variant|>Layers|>ms|>Share"};

bool profile_options_read(const Invocation *invocation, ProfileOptions *ret, Error *error)
{
    *ret = (ProfileOptions){.match = option_value(invocation, "match"), .rows = USUAL_ROWS};
    return option_choice(invocation, "group-by", GROUPINGS, &ret->grouping, error) &&
           option_integer(invocation, "rows", 0, INT32_MAX, &ret->rows, error);
}

/* A layer, or a group of them. */
typedef struct {
    const char *name;
    const json_t *layer;
    size_t layers;
    double ms;
} Row;

static int slowest_first(const void *one, const void *other)
{
    const Row *a = one, *b = other;
    return a->ms != b->ms ? (a->ms < b->ms ? 1 : -1) : strcmp(a->name, b->name);
}

static int by_name(const void *one, const void *other)
{
    return strcmp(((const Row *)one)->name, ((const Row *)other)->name);
}

static size_t rows_shown(const ProfileOptions *options, size_t count)
{
    return options->rows ? MIN((size_t)options->rows, count) : count;
}

static Row sum_of(const Row *rows, size_t count)
{
    Row sum = {0};
    for (size_t i = 0; i < count; i++) {
        sum.layers += rows[i].layers;
        sum.ms += rows[i].ms;
    }
    return sum;
}

static void add_time_cells(Table *table, double ms, double total_ms)
{
    table_text(table, short_number(ms).text);
    table_cell(table, "%.1f%%", total_ms > 0 ? 100 * ms / total_ms : 0);
}

static void add_totals(Output *output, const Row *layers, size_t count, double total_ms)
{
    CLEANUP(free) Row *groups = must_calloc(count, sizeof *groups);
    for (size_t i = 0; i < count; i++) {
        groups[i] = layers[i];
        groups[i].name = string_at(layers[i].layer, GROUPINGS[output->profile.grouping].name);
    }
    qsort(groups, count, sizeof *groups, by_name);
    size_t last = 0;
    for (size_t i = 1; i < count; i++) {
        if (by_name(&groups[last], &groups[i]) != 0) {
            groups[++last] = groups[i];
        } else {
            groups[last].layers++;
            groups[last].ms += groups[i].ms;
        }
    }
    size_t group_count = last + 1, shown = rows_shown(&output->profile, group_count);
    qsort(groups, group_count, sizeof *groups, slowest_first);

    CLEANUP(table_done) Table table = {0};
    table_header(&table, GROUP_HEADERS[output->profile.grouping]);
    CLEANUP(free) char *others = must_format("(%zu more)", group_count - shown);
    if (shown < group_count) {
        groups[shown] = sum_of(groups + shown, group_count - shown);
        groups[shown++].name = others;
    }
    for (const Row *group = groups; group < groups + shown; group++) {
        table_text(&table, group->name);
        table_cell(&table, "%zu", group->layers);
        add_time_cells(&table, group->ms, total_ms);
    }
    output_table(output, &table);
}

static void add_layers(Output *output, const Row *rows, size_t count, double total_ms)
{
    CLEANUP(table_done) Table table = {0};
    table_header(&table, "Layer|Operator|Shape|>ms|>Share|>GFLOP/s|>GB/s|Bound|Variant");
    for (const Row *row = rows; row < rows + count; row++) {
        table_text(&table, row->name);
        table_text(&table, string_at(row->layer, "op"));
        table_text(&table, short_shape(json_at(row->layer, "shape")).text);
        add_time_cells(&table, row->ms, total_ms);
        table_text(&table, short_number(number_at(row->layer, "gflops")).text);
        table_text(&table, short_number(number_at(row->layer, "gbs")).text);
        table_text(&table, string_at(row->layer, "bound"));
        table_text(&table, string_at(row->layer, "variant"));
    }
    output_table(output, &table);
}

static bool matches(const json_t *layer, const char *text)
{
    return !text || strcasestr(string_at(layer, "name"), text) ||
           strcasestr(string_at(layer, "op"), text) ||
           strcasestr(string_at(layer, "variant"), text);
}

void profile_view(Output *output, const json_t *result)
{
    const json_t *layers = json_at(result, "layers");
    double total_ms = number_at(result, "profile/total_ms");
    CLEANUP(free) Row *rows = must_calloc(json_array_size(layers) + 1, sizeof *rows);
    size_t index, timed = 0, count = 0;
    json_t *layer;
    json_array_foreach (layers, index, layer) {
        if (!json_at(layer, "time_ms"))
            continue;
        timed++;
        if (matches(layer, output->profile.match))
            rows[count++] = (Row){string_at(layer, "name"), layer, 1, number_at(layer, "time_ms")};
    }
    if (count > 1)
        add_totals(output, rows, count, total_ms);
    if (output->profile.rows)
        qsort(rows, count, sizeof *rows, slowest_first);
    size_t shown = rows_shown(&output->profile, count);
    if (shown)
        add_layers(output, rows, shown, total_ms);
    if (shown < timed)
        buffer_format(&output->text, "\n%zu of %zu layers, with %.0f%% of the time.%s\n", shown,
                      timed, total_ms > 0 ? 100 * sum_of(rows, shown).ms / total_ms : 0,
                      shown < count ? " --rows 0 lists all, and --match filters them." : "");
}
