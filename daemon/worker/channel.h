/* The worker's end of the socket. There is no reader thread, since nothing else may run while a job
 * is timed: a running job looks for a cancel between its pieces of work. */
#pragma once

#include "base/json.h"

typedef struct Channel Channel;

Channel *channel_new(int socket);
void channel_free(Channel *channel);
DEFINE_CLEANUP(Channel, channel_free)

/* Waits for the next message; NULL once the supervisor has gone. */
json_t *channel_receive(Channel *channel);

/* Takes over the message. A supervisor that cannot be reached counts as gone. */
void channel_send(Channel *channel, json_t *message);

/* Names the job that the two callbacks below are about. Their context is the channel. */
void channel_begin_job(Channel *channel, json_t *id);

/* Keeps any other message that has come for channel_receive. */
bool channel_is_cancelled(void *context);

/* Sends each new phase, and otherwise a few updates a second. */
void channel_progress(void *context, const char *phase, int done, int total);
