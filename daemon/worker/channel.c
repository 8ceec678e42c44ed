#include "daemon/worker/channel.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "daemon/protocol.h"

#define CANCEL_INTERVAL_MS 10.0
#define PROGRESS_INTERVAL_MS 200.0

struct Channel {
    int socket;
    bool closed;
    json_t *waiting; /* messages that came during a job */

    json_t *job_id;
    bool cancelled;
    double looked_at_ms, reported_at_ms;
    char phase[32];
};

Channel *channel_new(int socket)
{
    Channel *channel = must_calloc(1, sizeof *channel);
    channel->socket = socket;
    channel->waiting = json_array();
    return channel;
}

void channel_free(Channel *channel)
{
    if (!channel)
        return;
    json_decref(channel->waiting);
    json_decref(channel->job_id);
    free(channel);
}

static json_t *read_message(Channel *channel)
{
    json_t *message = NULL;
    Error error;
    if (!channel->closed && !message_receive(channel->socket, &message, &error))
        log_warning("worker: %s", error.detail);
    channel->closed = !message;
    return message;
}

json_t *channel_receive(Channel *channel)
{
    json_t *message = json_incref(json_array_get(channel->waiting, 0));
    if (!message)
        return read_message(channel);
    json_array_remove(channel->waiting, 0);
    return message;
}

void channel_send(Channel *channel, json_t *message)
{
    Error error;
    if (!channel->closed && !message_send(channel->socket, message, &error)) {
        log_warning("worker: %s", error.detail);
        channel->closed = true;
    }
    json_decref(message);
}

void channel_begin_job(Channel *channel, json_t *id)
{
    json_decref(channel->job_id);
    channel->job_id = json_incref(id);
    channel->cancelled = false;
    channel->phase[0] = '\0';
}

static void read_waiting_messages(Channel *channel)
{
    struct pollfd readable = {channel->socket, POLLIN, 0};
    while (!channel->closed && poll(&readable, 1, 0) > 0) {
        CLEANUP(json_decref) json_t *message = read_message(channel);
        if (strcmp(json_get_string(message, "type"), "cancel") == 0)
            channel->cancelled |= json_equal(json_object_get(message, "id"), channel->job_id) != 0;
        else if (message)
            json_array_append(channel->waiting, message);
    }
}

bool channel_is_cancelled(void *context)
{
    Channel *channel = context;
    double now_ms = monotonic_ms();
    if (now_ms >= channel->looked_at_ms + CANCEL_INTERVAL_MS) {
        channel->looked_at_ms = now_ms;
        read_waiting_messages(channel);
    }
    return channel->cancelled || channel->closed;
}

void channel_progress(void *context, const char *phase, int done, int total)
{
    Channel *channel = context;
    double now_ms = monotonic_ms();
    if (strcmp(phase, channel->phase) == 0 &&
        now_ms < channel->reported_at_ms + PROGRESS_INTERVAL_MS)
        return;
    channel->reported_at_ms = now_ms;
    snprintf(channel->phase, sizeof channel->phase, "%s", phase);
    channel_send(channel, json_pack("{s:s, s:O?, s:{s:s, s:i, s:i}}", "type", "progress", "id",
                                    channel->job_id, "progress", "phase", phase, "done", done,
                                    "total", total));
}
