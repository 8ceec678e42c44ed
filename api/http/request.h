/* One request, from its headers to its reply. */
#pragma once

#include "api/http/route.h"
#include "base/buffer.h"
#include "store/files/upload.h"

struct Request {
    Api *api;
    struct MHD_Connection *connection;
    const Route *route;
    int64_t id;    /* the path's {id}; a step may set it to what it has made */
    char *id_text; /* the same as it came */
    char *name;    /* the path's {name} */
    void *query;   /* the struct that the route's fields describe */
    json_t *arguments;
    bool read_only;     /* the token is */
    const char *origin; /* if it is an allowed foreign one */

    /* A small JSON body is in `body`. A large one, or a file, is in `upload`. */
    Buffer body;
    Upload *upload;
    uint64_t body_size;

    /* What the steps of one route pass on to each other. */
    void *state;
    void (*free_state)(void *state);

    bool handled, suspended;
    struct {
        Step *then; /* NULL while not waiting */
        bool (*is_over)(Request *request);
        double deadline_ms;
        bool client_left;
        LIST_ENTRY(Request) link;
    } wait;

    int status;                    /* 0 until there is a reply */
    struct MHD_Response *response; /* until it is handed to the library */
    int refusal_status;
    char *allowed_methods;
};

void request_free(Request *request);
const char *request_header(const Request *request, const char *name); /* or NULL */

/* The body, parsed; the caller owns it. An optional body that is absent gives an empty object. */
bool request_json(Request *request, json_t **ret, Error *error);

/* Fails with a status that no kind of error stands for. */
#define refuse(request, status, error, ...)                                                        \
    ((request)->refusal_status = (status), fail(error, ERROR_INVALID, __VA_ARGS__))

/* A step that is going to leave its request waiting asks first: there is a limit. */
bool request_may_wait(Request *request, Error *error);

/* Runs `then` at the deadline, or when the client leaves, or when jobs have changed and `is_over`
 * (which may be NULL) says so. */
void request_wait(Request *request, double deadline_ms, bool (*is_over)(Request *), Step *then);

/* Runs a step now, in place of any that the request waits for. */
void request_continue(Request *request, Step *step);

/* Only inside the library's callbacks. */
void request_suspend(Request *request);
