#include "api/client/qualify/session.h"

#include <string.h>

#include "api/client/connection/interrupt.h"
#include "api/client/jobs/follow.h"
#include "api/client/output/text.h"
#include "base/clock.h"
#include "base/text.h"

#define POLL_S 1.0

/* With these a job still ends well, because another kernel stood in for a faulty one. */
#define FAULT_WARNINGS                                                                             \
    "variant_refused variant_rejected chains_failed compiler_failed storage_fallback"

static bool may_go_on(const Session *session, Error *error)
{
    if (interrupted())
        return fail(error, ERROR_CANCELLED, "interrupted");
    return monotonic_ms() < session->deadline_ms ||
           fail(error, ERROR_CANCELLED, "the time limit was reached");
}

static void show_progress(Session *session, const json_t *job)
{
    CLEANUP(free) char *failures = must_format(", %zu failed", session->failed);
    const char *phase = string_at(job, json_at(job, "progress") ? "progress/phase" : "state");
    progress_show(&session->progress, (double)session->done, (double)session->total,
                  "%zu/%zu%s; %s: %s", session->done, session->total,
                  session->failed ? failures : "", session->doing, phase);
}

static bool wait_for(Session *session, json_t **job, Error *error)
{
    double id = number_at(*job, "id");
    while (!has_ended(*job)) {
        show_progress(session, *job);
        json_t *latest;
        if (!may_go_on(session, error) ||
            !client_get(session->client, &latest, error, "/v1/jobs/%.0f?wait=%g", id, POLL_S)) {
            Error ignored; /* it may have ended meanwhile */
            client_send(session->client, "POST", NULL, NULL, &ignored, "/v1/jobs/%.0f/cancel", id);
            return false;
        }
        json_decref(*job);
        *job = latest;
    }
    return true;
}

static bool judge(const json_t *job, Error *error)
{
    if (strcmp(string_at(job, "state"), "done") != 0)
        return fail(error, ERROR_WRONG_OUTPUT, "%s",
                    json_string_value(json_at(job, "error/detail")) ?: "someone cancelled its job");
    size_t index;
    json_t *warning;
    json_array_foreach (json_at(job, "result/warnings"), index, warning)
        if (text_has_word(FAULT_WARNINGS, string_at(warning, "code")))
            return fail(error, ERROR_WRONG_OUTPUT, "%s", string_at(warning, "detail"));
    return true;
}

bool session_run(Session *session, json_t *check, const json_t *request, const json_t **ret_result,
                 Error *error)
{
    CLEANUP(json_decref)
    json_t *body = json_pack("{s:s,s:f,s:[s]}", "device", session->device, "timeout_s",
                             session->job_timeout_s, "tags", "qualify");
    json_object_update(body, (json_t *)request);
    CLEANUP(json_decref) json_t *job = NULL;
    if (!may_go_on(session, error) || !submit(session->client, KIND_JOB, body, NULL, &job, error) ||
        !wait_for(session, &job, error))
        return false;

    json_t *result = json_at(job, "result");
    json_array_append_new(json_object_get(check, "jobs"),
                          json_pack("{s:O?,s:O,s:O?,s:O?}", "id", json_at(job, "id"), "request",
                                    body, "error", json_at(job, "error"), "result", result));
    if (json_at(result, "environment")) {
        json_object_set(session->report, "environment", json_at(result, "environment"));
        json_object_del(result, "environment");
    }
    *ret_result = result;
    return judge(job, error);
}
