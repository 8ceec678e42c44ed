/* What the command table says to people and to the shell. */
#pragma once

#include <stdio.h>

#include "api/client/command.h"

void help_print(const Invocation *invocation, FILE *stream);

/* Prints what may follow these words, one a line. The line "FILE" stands for any path. */
void completions_print(int count, char **words);
