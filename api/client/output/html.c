#include "api/client/output/html.h"

#include "api/client/jobs/listing.h"
#include "api/client/output/text.h"
#include "api/dashboard/report/report_page.h"
#include "base/clock.h"
#include "base/timestamp.h"

/* As many as the daemon compares. */
#define MAX_SAVED_JOBS 5000

static bool is_suite(const json_t *subject)
{
    return json_at(subject, "counts") || json_at(subject, "jobs");
}

static const char *kind_of(const json_t *subject)
{
    return is_suite(subject) ? "suite" : "job";
}

/* Takes over `answer`. */
static void save(json_t *answers, const char *before, const char *id, const char *after,
                 json_t *answer)
{
    CLEANUP(free) char *address = must_format("%s%s%s", before, id, after);
    json_object_set_new(answers, address, answer);
}

/* A subject that was read from a file may have an id that means other work to this daemon. */
static bool is_daemons_own(Client *client, const json_t *subject, bool *ret, Error *error)
{
    CLEANUP(json_decref) json_t *stored = NULL;
    bool found = client_get(client, &stored, error, "/v1/%ss/%.0f", kind_of(subject),
                            number_at(subject, "id"));
    *ret = found && json_equal(json_at(stored, "uuid"), json_at(subject, "uuid"));
    return found || error->kind == ERROR_NOT_FOUND;
}

static bool save_suite(json_t *answers, Client *client, const json_t *suite, const char *id,
                       Error *error)
{
    const json_t *own = json_at(suite, "jobs"); /* a file has them, oldest first */
    CLEANUP(free) char *path = must_format("/v1/jobs?suite=%.0f", number_at(suite, "id"));
    json_t *jobs = own ? json_array() : NULL;
    for (size_t i = json_array_size(own); i > 0; i--)
        json_array_append(jobs, json_array_get(own, i - 1));
    if (!own && !list_jobs(client, path, MAX_SAVED_JOBS, &jobs, error))
        return false;
    json_t *summary = json_copy((json_t *)suite);
    json_object_del(summary, "jobs");
    save(answers, "v1/suites/", id, "", summary);
    save(answers, "v1/jobs?suite=", id, "", json_pack("{s:o,s:n}", "jobs", jobs, "next"));
    return true;
}

static bool save_subject(json_t *answers, Client *client, const json_t *subject, const char *id,
                         Error *error)
{
    if (is_suite(subject))
        return save_suite(answers, client, subject, id, error);
    save(answers, "v1/jobs/", id, "", json_incref((json_t *)subject));
    bool is_own;
    if (!is_daemons_own(client, subject, &is_own, error))
        return false;
    if (!is_own || !json_at(subject, "result"))
        return true;
    /* A hub may hold a result without its samples. */
    json_t *samples;
    if (!client_get(client, &samples, error, "/v1/jobs/%.0f/samples", number_at(subject, "id")))
        return error->kind == ERROR_NOT_FOUND;
    save(answers, "v1/jobs/", id, "/samples", samples);
    return true;
}

static bool add_page(Output *output, Client *client, const char *view, json_t *answers,
                     Error *error)
{
    CLEANUP(json_decref) json_t *daemon = NULL;
    if (!client_get(client, &daemon, error, "/v1/daemon"))
        return false;
    json_object_set_new(answers, "v1/daemon",
                        json_pack("{s:s,s:s,s:b}", "board", string_at(daemon, "board"), "version",
                                  string_at(daemon, "version"), "hub",
                                  json_is_true(json_at(daemon, "hub"))));
    CLEANUP(json_decref)
    json_t *data = json_pack("{s:s,s:o,s:O}", "view", view, "created_at",
                             timestamp_json(calendar_ms()), "answers", answers);
    report_page_add_shell(&output->text);
    report_page_add_data(&output->text, data);
    return true;
}

bool html_report(Output *output, Client *client, const json_t *subject, Error *error)
{
    CLEANUP(json_decref) json_t *answers = json_object();
    Short id = short_integer(number_at(subject, "id"));
    CLEANUP(free) char *view = must_format("#/%ss/%s", kind_of(subject), id.text);
    return save_subject(answers, client, subject, id.text, error) &&
           add_page(output, client, view, answers, error);
}

bool html_comparison(Output *output, Client *client, const json_t *a, const json_t *b,
                     const json_t *comparison, Error *error)
{
    CLEANUP(json_decref) json_t *answers = json_pack("{s:O}", "v1/compare", comparison);
    Short id_a = short_integer(number_at(a, "id")), id_b = short_integer(number_at(b, "id"));
    if (number_at(a, "id") == number_at(b, "id") && !json_equal(a, b))
        id_a = (Short){"baseline"};
    CLEANUP(free)
    char *view = must_format("#/compare?kind=%s&a=%s&b=%s", kind_of(a), id_a.text, id_b.text);
    return save_subject(answers, client, a, id_a.text, error) &&
           save_subject(answers, client, b, id_b.text, error) &&
           add_page(output, client, view, answers, error);
}
