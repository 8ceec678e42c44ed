/* Where the daemon is and how to get in, from options or else the environment. */
#pragma once

#include "api/client/command.h"

/* A variable's value, or NULL if it is unset or empty. */
const char *environment_value(const char *name);

/* Completes an address such as "board7" to "http://board7:8470", with no slash at its end. */
bool settings_url(const char *address, char **ret, bool *ret_is_loopback, Error *error);

/* NULL if none is given. */
bool settings_token(const Invocation *invocation, char **ret, Error *error);
