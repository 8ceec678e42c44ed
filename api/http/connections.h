/* What libmicrohttpd leaves undone for connections:
 * - At its limit it stops accepting, so idle and slow clients could lock the rest out. Here the one
 *   that has gone longest without progress makes room.
 * - It does not notice that the client of a suspended connection has left.
 * - It closes a refused upload's socket at once, and the reset destroys the refusal on its way.
 * Here the rest of the upload is read and dropped, for a while. */
#pragma once

#include "api/http/server.h"

/* The library's own limit must be this much above ours: an evicted socket takes a turn to close. */
#define SPARE_CONNECTIONS 64

bool connections_open(int limit, Connections **ret, Error *error);
void connections_free(Connections *connections);

/* For MHD_OPTION_NOTIFY_CONNECTION. */
void connections_notify(void *connections, struct MHD_Connection *connection, void **context,
                        enum MHD_ConnectionNotificationCode code);

void connections_note_progress(Connections *connections, struct MHD_Connection *connection);
void connections_evict_if_silent(Connections *connections, struct MHD_Connection *connection,
                                 uint32_t silence_ms);
void connections_linger(struct MHD_Connection *connection);

/* Says which request has suspended a connection, or with NULL that none has any more. */
void connections_hold(Connections *connections, struct MHD_Connection *connection,
                      Request *request);

/* Makes connections_descriptor readable whenever another descriptor is. */
bool connections_include(Connections *connections, int descriptor, Error *error);

int connections_descriptor(const Connections *connections);
double connections_deadline_ms(const Connections *connections);
int connections_count(const Connections *connections);

/* True if any descriptor was ready. */
bool connections_run(Connections *connections);
