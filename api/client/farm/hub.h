/* Talking to the hub. */
#pragma once

#include "api/client/connection/client.h"

/* --hub and --hub-token-file. */
extern const OptionGroup HUB_OPTIONS;

/* Connects lazily. */
bool hub_open(const Invocation *invocation, Client **ret, Error *error);

/* What one request to the hub may have. */
typedef struct {
    double body_bytes, memory_bytes;
} HubLimits;

/* Fails unless it answers as a hub. `ret_limits` may be NULL. */
bool hub_check(Client *hub, HubLimits *ret_limits, Error *error);

/* Adds a finished job's samples to it, as "samples". */
bool job_add_samples(Client *board, json_t *job, Error *error);

/* Makes a job fit in half a request, by dropping its samples, and then its tensor values and
 * layers. Gives the share of a request that it takes. */
double job_fit(json_t *job, const HubLimits *limits);

/* Where the hub keeps a run's plan, and a file by its content. The caller frees these. */
char *hub_plan_name(const char *run);
char *hub_content_name(const char *sha256);

/* Writes one of the hub's files to `file`, and rewinds that. */
bool hub_download(Client *hub, const char *name, FILE *file, Error *error);

/* A template for mkstemp or mkdtemp, on disk: /tmp is often a board's memory. */
char *scratch_template(void);
