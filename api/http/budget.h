/* One budget, client_memory_mb, for all that requests make the supervisor hold: bodies, what they
 * are parsed into, checks that wait, comparisons, and replies that are not read yet. Bodies and
 * replies that wait on disk have a budget that follows from it.
 *
 * A request holds one amount in each place, which each call replaces. A few kilobytes are always
 * granted, so small requests are served whatever the others hold. Any thread may take. */
#pragma once

#include "api/http/request.h"

uint64_t budget_limit(const Api *api, HeldPlace place);
uint64_t budget_room(const Api *api, HeldPlace place);

/* Refuses with 429 while others hold too much, and with 413 what could never fit. */
bool budget_take(Request *request, HeldPlace place, uint64_t bytes, Error *error);

/* For what is stored or accepted already, and must stay within reach whatever its size: the largest
 * takes most of the budget. Refuses only with 429. */
bool budget_take_some(Request *request, HeldPlace place, uint64_t bytes, Error *error);

/* For what cannot be refused any more. */
void budget_set(Request *request, HeldPlace place, uint64_t bytes);

void budget_release(Request *request);

/* While a budget is half used, closes the connections that hold some and have stopped moving. */
void budget_evict_stalled(Api *api);
double budget_deadline_ms(const Api *api);
