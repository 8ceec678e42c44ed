/* Server-sent events. */
#pragma once

#include "api/http/server.h"

Events *events_new(void);
void events_free(Events *events);
bool events_have_listeners(const Events *events);

/* Tells each listener of the jobs that have changed since it last heard. */
void events_publish_jobs(Api *api);

/* A listener that is far behind misses these. */
void events_publish(Api *api, const char *name, const json_t *data);
