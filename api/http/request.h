/* One request, from its headers to its reply. */
#pragma once

#include "api/http/route.h"
#include "base/buffer.h"
#include "store/files/upload.h"

typedef struct Background Background;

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
    uint64_t body_size, body_cost; /* the second is the memory that parsing it takes */

    uint64_t held[HELD_PLACES];
    bool owes_answer; /* it has stored something, so its reply is not refused for lack of room */

    /* What the steps of one route pass on to each other. */
    void *state;
    void (*free_state)(void *state);
    Background *background; /* while a thread has that; see background.h */

    bool handled, suspended, is_waiter;
    bool has_queued; /* for the next piece of its body */
    struct {
        Step *then; /* NULL while not waiting */
        bool (*is_over)(Request *request);
        double deadline_ms;
        bool client_left;
        struct RequestQueue *queue;
        TAILQ_ENTRY(Request) link;
    } wait;

    /* See stream.h. */
    struct {
        Step *produce;
        Buffer pending;
        bool ended, broken;
    } stream;

    int status;                    /* 0 until there is a reply */
    struct MHD_Response *response; /* until it is handed to the library */
    int refusal_status;
    char *allowed_methods;
    LIST_ENTRY(Request) link;
};

Request *request_new(Api *api, struct MHD_Connection *connection);
void request_free(Request *request);

/* Makes `value` the state, and gives it back. */
json_t *request_keep_json(Request *request, json_t *value);

/* Frees the body and the state, and gives back what the request holds of the budget. */
void request_lighten(Request *request);

const char *request_header(const Request *request, const char *name); /* or NULL */

/* The body, parsed; the caller owns it. An optional body that is absent gives an empty object. */
bool request_json(Request *request, json_t **ret, Error *error);

/* Fails with a status that no kind of error stands for. */
#define refuse(request, status, error, ...)                                                        \
    ((request)->refusal_status = (status), fail(error, ERROR_INVALID, __VA_ARGS__))
