/* Whether a device's times can be believed. */
#pragma once

#include "api/client/qualify/session.h"

/* The daemon must trust the event clock, and more work must take longer on both clocks, by about as
 * much. It fails as check_run does. */
bool check_clocks(Session *session, json_t *check, Error *error);
