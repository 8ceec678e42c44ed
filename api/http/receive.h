/* libmicrohttpd's callbacks for a request. Their `context` is the Api. */
#pragma once

#include "api/http/server.h"

/* Called for the headers, for each piece of the body, and then until there is a reply. */
enum MHD_Result receive_request(void *context, struct MHD_Connection *connection, const char *path,
                                const char *method, const char *version, const char *piece,
                                size_t *piece_size, void **state);

void receive_completed(void *context, struct MHD_Connection *connection, void **state,
                       enum MHD_RequestTerminationCode code);

size_t receive_unescape(void *context, struct MHD_Connection *connection, char *text);
