#include "api/client/jobs/listing.h"

#include "api/client/output/text.h"

#define PAGE_SIZE 1000

const OptionGroup FILTER_OPTIONS = {
    "Which jobs",
    (const Option[]){
        {"state", "queued|running|done|failed|cancelled", "Only those in this state", "state"},
        {"op", "NAME", "Only those of this operator", "op"},
        {"model", "NAME", "Only those of this model", "model"},
        {"device", "ID", "Only those on this device", "device"},
        {"board", "NAME", "Only those from this board", "board"},
        {"tag", "TEXT", "Only those with this tag", "tag"},
        {"suite", "ID", "Only those of this suite", "suite"},
        {"workload", "KEY", "Only those with this workload key", "workload"},
        {"since", "TIME", "Only those created since this date or RFC 3339 time", "since"},
        {"limit", "N", "Only the newest N"},
        {0},
    },
};

bool visit_jobs(Client *client, const char *path, int64_t limit, PageVisitor *visitor,
                void *context, Error *error)
{
    CLEANUP(json_decref) json_t *page = NULL;
    do {
        CLEANUP(buffer_done) Buffer query = {0};
        buffer_add_text(&query, path);
        path_add_query(&query, "limit", short_integer((double)MIN(limit, PAGE_SIZE)).text);
        path_add_query(&query, "cursor", json_string_value(json_at(page, "next")));
        json_decref(TAKE(page));
        if (!client_get(client, &page, error, "%s", query.bytes) ||
            !visitor(context, json_at(page, "jobs"), error))
            return false;
        limit -= (int64_t)json_array_size(json_at(page, "jobs"));
    } while (limit > 0 && json_at(page, "next"));
    return true;
}

static bool gather(void *all, json_t *jobs, Error *error)
{
    return json_array_extend(all, jobs) == 0 ||
           fail(error, ERROR_DAEMON, "the daemon's answer has no list of jobs");
}

bool list_jobs(Client *client, const char *path, int64_t limit, json_t **ret, Error *error)
{
    CLEANUP(json_decref) json_t *jobs = json_array();
    if (!visit_jobs(client, path, limit, gather, jobs, error))
        return false;
    *ret = TAKE(jobs);
    return true;
}

bool list_suite_jobs(Client *client, const json_t *suite, json_t **ret, Error *error)
{
    CLEANUP(free) char *path = must_format("/v1/jobs?suite=%.0f", number_at(suite, "id"));
    CLEANUP(json_decref) json_t *newest_first = NULL;
    if (!list_jobs(client, path, ALL_JOBS, &newest_first, error))
        return false;
    *ret = json_array();
    for (size_t i = json_array_size(newest_first); i > 0; i--)
        json_array_append(*ret, json_array_get(newest_first, i - 1));
    return true;
}
