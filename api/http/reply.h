/* Ways to answer a request. Those that give a bool give true, for `return reply_...(...)`. */
#pragma once

#include "api/http/request.h"

#define JSON_MEDIA_TYPE "application/json"

/* Takes over `text`, and frees the request's body and state. A GET's 200 carries an ETag, and
 * becomes 304 if the client has it already. Where the budget lacks room, the reply is a 429
 * instead. */
bool reply_text(Request *request, int status, const char *media_type, char *text);

/* Takes over `value`, or the text of one. */
bool reply_json(Request *request, int status, json_t *value);
bool reply_json_text(Request *request, int status, char *text);

bool reply_empty(Request *request, int status);

/* A 200 with a whole file; takes over the descriptor. */
bool reply_file(Request *request, const char *media_type, int descriptor, Error *error);

/* A 200 whose bytes `read` gives, with the request as its first argument. */
bool reply_stream(Request *request, const char *media_type, uint64_t size,
                  MHD_ContentReaderCallback read);

/* Takes over any other response. */
bool reply_with(Request *request, int status, const char *media_type,
                struct MHD_Response *response);

/* An RFC 9457 problem document. */
void reply_problem(Request *request, const Error *error);

/* Sets a header of the reply that has been made. */
PRINTF_LIKE(3) void reply_header(Request *request, const char *name, const char *format, ...);

/* For a route that can name its answer without making it. Replies 304 and gives true if the client
 * has that answer; else the route goes on, and sets the same ETag with reply_header. */
bool reply_if_unchanged(Request *request, const char *etag);
