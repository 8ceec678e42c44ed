#include "api/jobs/csv.h"

#include <string.h>

#include "base/json_print.h"

/* Columns are only ever added, at the end. A `ck` job shows what it became. */
static const struct {
    const char *name, *path, *other_path;
} COLUMNS[] = {
    {"id", "id"},
    {"uuid", "uuid"},
    {"state", "state"},
    {"board", "board"},
    {"device", "device"},
    {"op", "native/op", "request/op"},
    {"model", "native/model", "request/model"},
    {"dtype", "native/dtype", "request/dtype"},
    {"layout", "native/layout", "request/layout"},
    {"batch", "native/batch", "request/batch"},
    {"input", "native/input", "request/input"},
    {"params", "native/params", "request/params"},
    {"tune", "request/tune"},
    {"conv_method", "native/conv_method", "request/conv_method"},
    {"tags", "request/tags"},
    {"suite", "suite"},
    {"workload", "workload"},
    {"created_at", "created_at"},
    {"started_at", "started_at"},
    {"finished_at", "finished_at"},
    {"runs", "result/timing/runs"},
    {"wall_ms_median", "result/timing/wall_ms/median"},
    {"wall_ms_ci95_low", "result/timing/wall_ms/ci95/0"},
    {"wall_ms_ci95_high", "result/timing/wall_ms/ci95/1"},
    {"wall_ms_min", "result/timing/wall_ms/min"},
    {"wall_ms_p99", "result/timing/wall_ms/p99"},
    {"device_ms_median", "result/timing/device_ms/median"},
    {"macs", "result/work/macs"},
    {"verify", "result/verify/status"},
    {"sha256", "result/outputs/0/sha256"},
    {"canonical_sha256", "result/outputs/0/canonical_sha256"},
    {"warnings", "result/warnings"},
    {"error", "error/detail"},
    {"memory_mhz", "result/conditions/during/memory_mhz/mean"},
    {"power_sensor", "result/conditions/power_sensor"},
    {"power_w", "result/conditions/during/power_w/mean"},
    {"idle_power_w", "result/conditions/idle_power_w"},
    {"energy_per_run_mj", "result/conditions/energy_per_run_mj"},
    {"energy_above_idle_mj", "result/conditions/energy_above_idle_mj"},
    {"storage", "request/storage"},
    {"top1_agreement", "result/accuracy/top1_agreement"},
    {"top1_accuracy", "result/accuracy/top1_accuracy"},
    {"snr_db", "result/accuracy/outputs/0/snr_db"},
    {"depth", "request/llm/depth"},
    {"prefill_tokens", "result/llm/prefill/tokens"},
    {"prefill_tokens_per_s", "result/llm/prefill/tokens_per_s"},
    {"prefill_ci95_low", "result/llm/prefill/ci95/0"},
    {"prefill_ci95_high", "result/llm/prefill/ci95/1"},
    {"prefill_energy_per_token_mj", "result/llm/prefill/energy_per_token_mj"},
    {"decode_tokens", "result/llm/decode/tokens"},
    {"decode_tokens_per_s", "result/llm/decode/tokens_per_s"},
    {"decode_ci95_low", "result/llm/decode/ci95/0"},
    {"decode_ci95_high", "result/llm/decode/ci95/1"},
    {"decode_energy_per_token_mj", "result/llm/decode/energy_per_token_mj"},
    {"first_token_ms", "result/llm/first_token_ms"},
};

/* A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first. Some
 * split cells at semicolons, so those are quoted too. */
static void add_text(Buffer *text, const char *cell)
{
    const char *visible = cell + strspn(cell, " \t\r\n");
    bool is_formula = (*visible && strchr("=+-@", *visible)) || *cell == '\t' || *cell == '\r';
    if (!is_formula && !strpbrk(cell, "\",;\t\r\n")) {
        buffer_add_text(text, cell);
        return;
    }
    buffer_add_text(text, is_formula ? "\"'" : "\"");
    for (; *cell; cell++)
        buffer_add(text, *cell == '"' ? "\"\"" : cell, *cell == '"' ? 2 : 1);
    buffer_add_text(text, "\"");
}

static void add_cell(Buffer *text, const json_t *value)
{
    if (json_is_string(value)) {
        add_text(text, json_string_value(value));
    } else if (json_is_array(value) && !json_is_number(json_array_get(value, 0))) {
        /* Tags, and warnings by their codes. */
        CLEANUP(buffer_done) Buffer words = {0};
        size_t index;
        json_t *item;
        json_array_foreach (value, index, item)
            buffer_format(&words, "%s%s", index ? " " : "",
                          json_string_value(item) ?: json_get_string(item, "code"));
        add_text(text, words.bytes ?: "");
    } else if (value) {
        CLEANUP(free) char *printed = json_print(value);
        (json_is_number(value) ? buffer_add_text : add_text)(text, printed);
    }
}

static void end_cell(Buffer *text, size_t column)
{
    buffer_add_text(text, column + 1 < COUNT_OF(COLUMNS) ? "," : "\r\n");
}

void csv_add_header(Buffer *text)
{
    for (size_t i = 0; i < COUNT_OF(COLUMNS); i++) {
        buffer_add_text(text, COLUMNS[i].name);
        end_cell(text, i);
    }
}

void csv_add_job(Buffer *text, const json_t *job)
{
    for (size_t i = 0; i < COUNT_OF(COLUMNS); i++) {
        const json_t *value = json_at(job, COLUMNS[i].path);
        add_cell(text,
                 value || !COLUMNS[i].other_path ? value : json_at(job, COLUMNS[i].other_path));
        end_cell(text, i);
    }
}
