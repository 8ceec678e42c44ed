/* The options of `nnbench qualify` that leave checks out. */
#pragma once

#include "api/client/command.h"

extern const OptionGroup NARROWING_OPTIONS;

/* Gives {member of a check: [the values to keep]}. `families` lists those that the daemon has. */
bool narrowing_read(const Invocation *invocation, const json_t *families, json_t **ret,
                    Error *error);

/* Removes the other checks. One that lacks a member, as the clocks' lacks a type, is not judged by
 * it. */
void narrowing_apply(json_t *narrowing, json_t *checks);
