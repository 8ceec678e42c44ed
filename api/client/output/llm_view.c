#include "api/client/output/llm_view.h"

#include <ctype.h>

#include "api/client/output/job_view.h"
#include "api/client/output/text.h"
#include "compare/phases.h"

#define MAX_SHOWN_TOKENS 16

static char *phase_title(const char *prefix, const char *phase)
{
    char *title = must_format("%s%s", prefix, phase);
    *title = (char)toupper(*title);
    return title;
}

static void add_rate(Table *facts, const char *phase, const json_t *rate)
{
    if (!json_at(rate, "tokens_per_s"))
        return;
    CLEANUP(buffer_done) Buffer text = {0};
    buffer_format(&text, "%s tokens/s", short_number(number_at(rate, "tokens_per_s")).text);
    if (json_at(rate, "ci95"))
        buffer_format(&text, " (95%%: %s)", short_interval(json_at(rate, "ci95")).text);
    buffer_format(&text, " over %.0f", number_at(rate, "tokens"));
    if (json_at(rate, "efficiency"))
        buffer_format(&text, ", %.0f%% of the %s bound", 100 * number_at(rate, "efficiency"),
                      string_at(rate, "bound"));
    if (json_at(rate, "energy_per_token_mj"))
        buffer_format(&text, ", %s mJ a token",
                      short_number(number_at(rate, "energy_per_token_mj")).text);
    CLEANUP(free) char *title = phase_title("", phase);
    table_fact(facts, title, "%s", text.bytes);
}

static void add_tokens(Table *facts, const json_t *tokens)
{
    CLEANUP(buffer_done) Buffer text = {0};
    size_t count = json_array_size(tokens);
    for (size_t i = 0; i < MIN(count, MAX_SHOWN_TOKENS); i++)
        buffer_format(&text, "%s%.0f", i ? " " : "", json_number_value(json_array_get(tokens, i)));
    if (count)
        table_fact(facts, "Tokens", "%s%s", text.bytes, count > MAX_SHOWN_TOKENS ? " ..." : "");
}

void add_llm_facts(Table *facts, const json_t *llm)
{
    for (size_t i = 0; i < PHASE_COUNT; i++)
        add_rate(facts, PHASE_NAMES[i], json_at(llm, PHASE_NAMES[i]));
    if (json_at(llm, "first_token_ms"))
        table_fact(facts, "First token", "%s ms",
                   short_number(number_at(llm, "first_token_ms")).text);
    add_tokens(facts, json_at(llm, "tokens"));
}

void add_rate_cells(Table *table, const json_t *llm)
{
    for (size_t i = 0; i < PHASE_COUNT; i++) {
        double rate = number_at(json_at(llm, PHASE_NAMES[i]), "tokens_per_s");
        table_text(table, llm ? short_number(rate).text : "");
    }
}

void add_phase_facts(Table *facts, const char *prefix, const json_t *phases)
{
    size_t index;
    json_t *phase;
    json_array_foreach (phases, index, phase) {
        CLEANUP(free) char *title = phase_title(prefix, string_at(phase, "name"));
        CLEANUP(free) char *ratio = ratio_text(phase);
        table_fact(facts, title, "%s to %s tokens/s; in time, %s",
                   short_number(1000 / number_at(phase, "a_ms")).text,
                   short_number(1000 / number_at(phase, "b_ms")).text, ratio);
    }
}
