/* A route is described once. Dispatch, the checks of its query and body, and its part of the
 * OpenAPI document all come from that description. */
#pragma once

#include "api/http/server.h"

/* One step of answering. It replies, or leaves the request waiting for a later step, or fails. */
typedef bool Step(Request *request, Error *error);

#define FILE_MEDIA_TYPE "application/octet-stream"

typedef struct {
    int status;
    const char *description;
    /* Space-separated: media types, and the name of a schema for JSON. NULL for no body, and for an
     * error, whose body is a problem document. */
    const char *content;
} Answer;

/* Who parses a JSON body, and so how large it may be. */
typedef enum { SMALL_BODY, LARGE_BODY, LARGE_BODY_FOR_CHILD } BodyKind;

/* A table of routes ends with a NULL method. */
typedef struct {
    const char *method;
    const char *path; /* {id} is one segment, and {name} all that is left */
    Step *handler;
    const char *operation, *summary;
    const Field *query;
    size_t query_size;
    const char *body; /* a schema's name, FILE_MEDIA_TYPE, or NULL */
    BodyKind body_kind;
    bool body_optional;
    bool text_id;      /* {id} is not a number */
    bool idempotent;   /* takes Idempotency-Key */
    bool public;       /* needs no token */
    bool costly;       /* too much work to start from a link on another site */
    Answer answers[6]; /* beyond the errors that any such route can give */
} Route;

#define QUERY(Type, fields) .query = (fields), .query_size = sizeof(Type)

/* Every table; the list ends with NULL. */
extern const Route *const ROUTE_TABLES[];

/* Finds the request's route, and reads the path's parts and the query into the request. */
bool route_find(Request *request, const char *method, const char *path, Error *error);
bool route_read_query(Request *request, Error *error);

bool route_takes_file(const Route *route);
bool route_writes(const Route *route);
