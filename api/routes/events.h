/* Server-sent events. */
#pragma once

#include "api/http/server.h"

/* Sends each listener the jobs that have changed since it last heard. */
void events_publish_jobs(Api *api);

/* Sends news of a passing kind; a listener that is far behind misses it. */
void events_publish(Api *api, const char *name, const json_t *data);
