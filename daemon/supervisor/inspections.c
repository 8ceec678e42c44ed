#include "daemon/supervisor/inspections.h"

#include <math.h>
#include <string.h>
#include <sys/queue.h>

#include "api/admission/inspect.h"
#include "base/clock.h"
#include "daemon/protocol.h"
#include "formats/job/upload_check.h"

/* Each may hold a whole model in a board's memory. */
#define MAX_RUNNING 2
#define HEARTBEAT_MS 100

typedef struct Inspection {
    Inspections *all;
    char *task; /* NULL once it has started */
    Child *child;
    double deadline_ms;
    InspectionDone *done;
    void *caller;
    TAILQ_ENTRY(Inspection) link;
} Inspection;

struct Inspections {
    Children *children;
    double timeout_s;
    TAILQ_HEAD(, Inspection) queue; /* the running ones first */
};

Inspections *inspections_new(Children *children, double timeout_s)
{
    Inspections *inspections = must_calloc(1, sizeof *inspections);
    inspections->children = children;
    inspections->timeout_s = timeout_s;
    TAILQ_INIT(&inspections->queue);
    return inspections;
}

void inspections_add(Inspections *inspections, char *task, InspectionDone *done, void *caller)
{
    Inspection *inspection = must_calloc(1, sizeof *inspection);
    *inspection = (Inspection){.all = inspections, .task = task, .done = done, .caller = caller};
    TAILQ_INSERT_TAIL(&inspections->queue, inspection, link);
}

bool inspections_pending(const Inspections *inspections)
{
    return !TAILQ_EMPTY(&inspections->queue);
}

static void finish(Inspection *inspection, const json_t *answer, const Error *error)
{
    if (inspection->child)
        child_kill(inspection->child);
    TAILQ_REMOVE(&inspection->all->queue, inspection, link);
    inspection->done(inspection->caller, answer, error);
    free(inspection->task);
    free(inspection);
}

void inspections_free(Inspections *inspections)
{
    if (!inspections)
        return;
    Error error;
    error_set(&error, ERROR_CANCELLED, "",
              "the daemon is stopping, and has stored nothing of this");
    for (Inspection *inspection = TAILQ_FIRST(&inspections->queue), *next; inspection;
         inspection = next) {
        next = TAILQ_NEXT(inspection, link);
        finish(inspection, NULL, &error);
    }
    free(inspections);
}

static void restart_clock(Inspection *inspection)
{
    inspection->deadline_ms = monotonic_ms() + 1000 * inspection->all->timeout_s;
}

static void on_message(void *owner, json_t *message)
{
    Inspection *inspection = owner;
    if (strcmp(json_get_string(message, "type"), "alive") == 0) {
        restart_clock(inspection);
        return;
    }
    child_dismiss(TAKE(inspection->child));
    const json_t *answer = json_object_get(message, "answer");
    double kind = json_get_number(message, "kind", ERROR_INTERNAL);
    Error error;
    error_set(&error, (ErrorKind)CLAMP(kind, ERROR_SYNTAX, ERROR_INTERNAL),
              json_get_string(message, "pointer"), "%s", json_get_string(message, "detail"));
    finish(inspection, answer, answer ? NULL : &error);
}

static void on_end(void *owner, const ChildEnd *end)
{
    Inspection *inspection = owner;
    inspection->child = NULL;
    Error error;
    error_set(&error, end->ran_out_of_memory ? ERROR_NO_MEMORY : ERROR_INVALID, "",
              "the request or its files could not be read: the process that checked them %s",
              end->cause);
    finish(inspection, NULL, &error);
}

static bool keep_going(Inspection *inspection, Error *error)
{
    static const ChildHandlers HANDLERS = {on_message, on_end};
    if (!inspection->task)
        return monotonic_ms() < inspection->deadline_ms ||
               fail(error, ERROR_TOO_LARGE,
                    "checking the request and its files took more than %g s (inspect_timeout_s)",
                    inspection->all->timeout_s);
    if (!child_start(inspection->all->children, "inspect", &HANDLERS, inspection,
                     &inspection->child, error))
        return false;
    child_send_text(inspection->child, inspection->task);
    free(TAKE(inspection->task));
    restart_clock(inspection);
    return true;
}

double inspections_advance(Inspections *inspections)
{
    double deadline_ms = INFINITY;
    int running = 0;
    for (Inspection *inspection = TAILQ_FIRST(&inspections->queue), *next;
         inspection && running < MAX_RUNNING; inspection = next) {
        next = TAILQ_NEXT(inspection, link);
        Error error;
        if (keep_going(inspection, &error)) {
            deadline_ms = fmin(deadline_ms, inspection->deadline_ms);
            running++;
        } else {
            finish(inspection, NULL, &error);
        }
    }
    return deadline_ms;
}

/* The child's side. */

typedef struct {
    int socket;
    double beat_ms;
} Pulse;

static void beat(void *context)
{
    Pulse *pulse = context;
    if (monotonic_ms() < pulse->beat_ms + HEARTBEAT_MS)
        return;
    pulse->beat_ms = monotonic_ms();
    CLEANUP(json_decref) json_t *message = json_pack("{s:s}", "type", "alive");
    Error ignored;
    message_send(pulse->socket, message, &ignored);
}

int inspect_main(int socket)
{
    CLEANUP(json_decref) json_t *task = NULL;
    Error error;
    if (!message_receive(socket, &task, &error) || !task)
        return EXIT_FAILURE;
    Pulse pulse = {socket, monotonic_ms()};
    uploads_check_set_heartbeat(beat, &pulse);
    json_t *answer;
    CLEANUP(json_decref)
    json_t *reply = inspect_task(task, beat, &pulse, &answer, &error)
                        ? json_pack("{s:s,s:o}", "type", "answer", "answer", answer)
                        : json_pack("{s:s,s:i,s:s,s:s}", "type", "refusal", "kind", error.kind,
                                    "pointer", error.pointer, "detail", error.detail);
    uploads_check_set_heartbeat(NULL, NULL);
    return message_send(socket, reply, &error) ? EXIT_SUCCESS : EXIT_FAILURE;
}
