/* While there is no GPU, looks again for devices: a driver may be installed or loaded at any time.
 */
#pragma once

#include "daemon/supervisor/state.h"

/* Before the first listing, so that a change during it is noticed. */
void rescan_open(Supervisor *supervisor);
void rescan_done(Supervisor *supervisor);

/* Begins or ends a look. It begins none while a job runs. */
void rescan_advance(Supervisor *supervisor);
double rescan_deadline_ms(const Supervisor *supervisor);

/* No job may start meanwhile, since starting the drivers would disturb its times. */
bool rescan_is_under_way(const Supervisor *supervisor);
