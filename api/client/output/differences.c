#include "api/client/output/differences.h"

#include "api/client/jobs/follow.h"
#include "api/client/output/text.h"
#include "base/json_print.h"
#include "compare/gate.h"

static char *whole_text(const json_t *value)
{
    if (json_is_string(value))
        return must_strdup(json_string_value(value));
    return value ? json_print(value) : must_strdup("unknown");
}

void add_change_facts(Table *facts, const json_t *changes)
{
    for (size_t i = 0; i < json_array_size(changes); i++) {
        const json_t *change = json_array_get(changes, i);
        CLEANUP(free) char *from = whole_text(json_at(change, "from"));
        CLEANUP(free) char *to = whole_text(json_at(change, "to"));
        table_fact(facts, "Changed", "%s: %s to %s", string_at(change, "field"), from, to);
    }
}

void add_output_facts(Table *facts, const char *name, const json_t *differences)
{
    for (size_t i = 0; i < json_array_size(differences); i++) {
        const json_t *difference = json_array_get(differences, i);
        const char *output = string_at(difference, "name");
        table_fact(facts, i ? "" : name, "%s%s%s", output, *output ? ": " : "",
                   string_at(difference, "detail"));
    }
}

void say_over_budget(const json_t *over_budget)
{
    for (size_t i = 0; i < json_array_size(over_budget); i++) {
        const json_t *entry = json_array_get(over_budget, i);
        say("nnbench: job %.0f takes %s ms, over its budget of %g ms", number_at(entry, "ids/0"),
            short_number(number_at(entry, "median_ms")).text, number_at(entry, "budget_ms"));
    }
}

ExitCode exit_code_with_budgets(const json_t *job_or_suite, const json_t *jobs)
{
    CLEANUP(json_decref) json_t *alone = json_pack("[O]", job_or_suite);
    CLEANUP(json_decref) json_t *over_budget = find_over_budget(jobs ?: alone, 0);
    say_over_budget(over_budget);
    ExitCode code = exit_code_for(job_or_suite);
    return code == EXIT_OK && json_array_size(over_budget) ? EXIT_REGRESSION : code;
}
