/* Requests to one daemon, over a connection that is kept open.
 *
 * A refusal becomes an Error with the daemon's own detail and pointer. Its kind is ERROR_DAEMON if
 * nothing was wrong with the request itself. */
#pragma once

#include <stdio.h>

#include "api/client/command.h"
#include "base/buffer.h"

#define DEFAULT_URL "http://127.0.0.1:8470"

/* The daemon cannot be reached, refuses the token, is too busy or has failed. */
#define ERROR_DAEMON ERROR_DEVICE

typedef struct Client Client;

/* Connects lazily. A NULL `url` is that of --url, the environment or the default. */
bool client_open(const Invocation *invocation, const char *url, Client **ret, Error *error);
void client_free(Client *client);
DEFINE_CLEANUP(Client, client_free)

const char *client_url(const Client *client);

/* Whether --quiet was given. */
bool client_is_quiet(const Client *client);

typedef struct {
    const char *method; /* GET if NULL */
    const char *path;   /* with its query, escaped */
    const char *header; /* one more, such as "Idempotency-Key: 17" */
    const json_t *body;
    FILE *file; /* in place of a body */
    int64_t file_size;
    FILE *sink;         /* takes a successful answer in place of `ret_body` */
    double timeout_s;   /* for the whole call, if not 0 */
    double wait_s;      /* how long the query asks the daemon to hold its answer back */
    bool interruptible; /* fails with ERROR_CANCELLED once interrupted() */
    void (*on_sent)(void *context, int64_t done, int64_t total);
    void *context;

    long status; /* set by the call; 0 if no answer came */
} Call;

/* Succeeds on 2xx and 304. `ret_body` may be NULL. */
bool client_call(Client *client, Call *call, Buffer *ret_body, Error *error);

/* The same for an answer that is a JSON object. `ret` may be NULL. */
bool client_call_json(Client *client, Call *call, json_t **ret, Error *error);

/* Short forms, whose path is a format. `body` and `ret` may be NULL. */
PRINTF_LIKE(4) bool client_get(Client *client, json_t **ret, Error *error, const char *path, ...);
PRINTF_LIKE(6)
bool client_send(Client *client, const char *method, const json_t *body, json_t **ret, Error *error,
                 const char *path, ...);

/* Appends text to a path, percent-encoded. */
void path_add_escaped(Buffer *path, const char *text);

/* Appends "?name=value" or "&name=value"; nothing for a NULL value. */
void path_add_query(Buffer *path, const char *name, const char *value);

/* Likewise for each option of the group that was given and has a `field`. */
void path_add_options(Buffer *path, const Invocation *invocation, const OptionGroup *group);
