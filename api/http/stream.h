/* A reply that is made piece by piece, as its client reads, so that one who does not read costs
 * neither memory nor time. */
#pragma once

#include "api/http/request.h"

#define PIECE_BYTES (16u << 10)

/* A 200 that starts with `request->stream.pending`. Whenever that has been sent, `produce` adds
 * about PIECE_BYTES to it, or sets `stream.ended`, or calls stream_wait. A failure cuts the reply
 * short. */
bool reply_in_pieces(Request *request, const char *media_type, Step *produce, Error *error);

/* Has `produce` called again at that time, and not before. */
void stream_wait(Request *request, double deadline_ms);
