#include "api/client/jobs/follow.h"

#include <string.h>

#include "api/client/connection/interrupt.h"
#include "api/client/jobs/uploads.h"
#include "api/client/output/progress.h"
#include "api/client/output/text.h"
#include "base/clock.h"
#include "base/text.h"

/* Each poll costs the board a little of what is being measured, so only a watcher gets many. */
#define WATCHED_WAIT_S 0.25
#define UNWATCHED_WAIT_S 20.0

#define RETRY_PAUSE_MS 500
#define OUTAGE_LIMIT_MS 120e3

const char *kind_name(Kind kind)
{
    return kind == KIND_SUITE ? "suite" : "job";
}

bool has_ended(const json_t *job_or_suite)
{
    return !text_has_word("queued running", string_at(job_or_suite, "state"));
}

ExitCode exit_code_for(const json_t *job_or_suite)
{
    return text_has_word("failed cancelled", string_at(job_or_suite, "state")) ? EXIT_JOB_FAILED
                                                                               : EXIT_OK;
}

/* Not interruptible: without its answer we would not know what to cancel. */
bool submit(Client *client, Kind kind, const json_t *request, const char *idempotency_key,
            json_t **ret, Error *error)
{
    CLEANUP(free) char *path = must_format("/v1/%ss", kind_name(kind));
    CLEANUP(free)
    char *header = idempotency_key ? must_format("Idempotency-Key: %s", idempotency_key) : NULL;
    interrupt_catch();
    return client_call_json(client, &(Call){"POST", path, header, request}, ret, error);
}

static char *describe_step(const json_t *job)
{
    const json_t *step = json_at(job, "progress");
    if (json_at(job, "waiting_for"))
        return must_format("queued: %s", string_at(job, "waiting_for"));
    if (number_at(step, "total") > 1)
        return must_format("%s %.0f%%", string_at(step, "phase"),
                           100 * number_at(step, "done") / number_at(step, "total"));
    return must_strdup(step ? string_at(step, "phase") : string_at(job, "state"));
}

static void show_job(Progress *progress, const json_t *job)
{
    CLEANUP(free) char *step = describe_step(job);
    progress_show(progress, number_at(job, "progress/done"), number_at(job, "progress/total"),
                  "job %.0f: %s", number_at(job, "id"), step);
}

static void show_suite(Client *client, Progress *progress, const json_t *suite)
{
    double id = number_at(suite, "id"), total = number_at(suite, "total");
    double ended = total - number_at(suite, "counts/queued") - number_at(suite, "counts/running");
    double failed = number_at(suite, "counts/failed");
    CLEANUP(json_decref) json_t *running = NULL;
    Error ignored; /* the next poll meets the same trouble */
    client_get(client, &running, &ignored, "/v1/jobs?suite=%.0f&state=running&limit=1", id);
    const json_t *job = json_at(running, "jobs/0");
    CLEANUP(free) char *step = job ? describe_step(job) : must_strdup("queued");
    CLEANUP(free) char *failures = failed > 0 ? must_format(", %.0f failed", failed) : NULL;
    progress_show(progress, ended, total, "suite %.0f: %.0f/%.0f jobs%s; %s", id, ended, total,
                  failures ?: "", step);
}

static bool cancel_on_interrupt(Client *client, Kind kind, double id, Error *error)
{
    if (client_send(client, "POST", NULL, NULL, error, "/v1/%ss/%.0f/cancel", kind_name(kind), id))
        return fail(error, ERROR_CANCELLED, "interrupted: %s %.0f is cancelled", kind_name(kind),
                    id);
    return fail_within(error, "interrupted, but %s %.0f was not cancelled", kind_name(kind), id);
}

static bool may_pass(long status)
{
    return status == 0 || status == 429 || status >= 500;
}

bool follow(Client *client, Kind kind, bool is_ours, json_t **document, Error *error)
{
    CLEANUP(progress_clear) Progress progress = progress_start(client_is_quiet(client));
    double id = number_at(*document, "id"), outage_ms = 0;
    double wait_s = progress.enabled ? WATCHED_WAIT_S : UNWATCHED_WAIT_S;
    CLEANUP(free) char *path = must_format("/v1/%ss/%.0f?wait=%g", kind_name(kind), id, wait_s);
    while (!has_ended(*document)) {
        if (interrupted())
            return is_ours ? cancel_on_interrupt(client, kind, id, error)
                           : fail(error, ERROR_CANCELLED, "interrupted");
        if (outage_ms)
            progress_show(&progress, 0, 0, "%s %.0f: waiting for the daemon", kind_name(kind), id);
        else if (kind == KIND_JOB)
            show_job(&progress, *document);
        else if (progress.enabled)
            show_suite(client, &progress, *document);

        Call call = {.path = path, .wait_s = wait_s, .interruptible = true};
        CLEANUP(json_decref) json_t *latest = NULL;
        if (client_call_json(client, &call, &latest, error)) {
            if (!json_equal(json_at(latest, "uuid"), json_at(*document, "uuid")))
                return fail(error, ERROR_DAEMON, "the daemon came back with another database");
            json_decref(*document);
            *document = TAKE(latest);
            outage_ms = 0;
        } else if (!interrupted()) {
            outage_ms = outage_ms ?: monotonic_ms();
            if (!may_pass(call.status) || monotonic_ms() - outage_ms > OUTAGE_LIMIT_MS)
                return fail_within(error, "lost sight of %s %.0f, which may still run",
                                   kind_name(kind), id);
            sleep_ms(RETRY_PAUSE_MS);
        }
    }
    return true;
}

bool run_job(Client *client, json_t *request, json_t **ret, Error *error)
{
    CLEANUP(json_decref) json_t *hashes = NULL;
    CLEANUP(json_decref) json_t *job = NULL;
    if (!upload_files(client, request, &hashes, error) ||
        !submit(client, KIND_JOB, request, NULL, &job, error) ||
        !follow(client, KIND_JOB, true, &job, error) || !confirm_files(job, hashes, error))
        return false;
    *ret = TAKE(job);
    return true;
}
