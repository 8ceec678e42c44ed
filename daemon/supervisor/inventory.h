/* Finds the devices, in a child: the supervisor never calls OpenCL. */
#pragma once

#include "daemon/config.h"
#include "daemon/supervisor/children.h"

/* Gives {"devices", "warnings"}, and logs the warnings. If a driver crashes or hangs, there is only
 * `cpu`, with a warning; a hub has no devices. It stops waiting once `interrupt` (a descriptor, or
 * -1) is readable. */
json_t *inventory_take(const Config *config, Children *children, int interrupt);
void inventory_log_warnings(const json_t *inventory);

/* The same question, asked without waiting. It must not move while it goes on. */
typedef struct {
    Child *child; /* NULL once it has answered or ended */
    double timeout_s, deadline_ms;
    json_t *inventory; /* NULL after an `error` */
    Error error;
} Listing;

void listing_start(Listing *listing, const Config *config, Children *children);
bool listing_goes_on(Listing *listing); /* ends it at its deadline */
void listing_done(Listing *listing);
