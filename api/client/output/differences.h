/* Says what differs between two results, and which jobs are over their budgets. */
#pragma once

#include "api/client/command.h"
#include "api/client/output/table.h"

/* A row for each of a comparison's "changes", with both values in full. */
void add_change_facts(Table *facts, const json_t *changes);

/* A row for each of a comparison's "output_differences". */
void add_output_facts(Table *facts, const char *name, const json_t *differences);

/* Takes a comparison's "over_budget". */
void say_over_budget(const json_t *over_budget);

/* The exit code of a job that has ended, or of a suite with its `jobs`. */
ExitCode exit_code_with_budgets(const json_t *job_or_suite, const json_t *jobs);
