/* nnbench farm push and pull. The hub remembers each board's `seq` in the same transaction as its
 * results, so either command can be cut off anywhere, and both can serve one board. */

#include "api/client/farm/farm.h"
#include "api/client/farm/hub.h"
#include "api/client/output/output.h"
#include "api/client/output/text.h"
#include "base/text.h"

#define PAGE_JOBS 200
#define BATCH_BYTES (4 << 20)

static const OptionGroup SYNC_OPTIONS = {
    "What to send",
    (const Option[]){
        {"brief", NULL, "Leave out layers, samples and tensor values, for good"},
        {"rescan", NULL, "Offer every result again, as after restoring a board's backup"},
        {0},
    },
};

typedef struct {
    const Invocation *invocation;
    Client *hub, *board;
    double max_body_bytes;
    json_t *daemon; /* the board's description of itself */
    json_t *batch;
    double batch_bytes;
    double seq, sent_seq; /* how far the batch reaches, and the hub's record */
    double added, repeated, refused;
} Sync;

static void sync_done_at_exit(Sync *sync)
{
    client_free(sync->board);
    json_decref(sync->daemon);
    json_decref(sync->batch);
}

static bool find_start(Sync *sync, Error *error)
{
    CLEANUP(json_decref) json_t *answer = NULL;
    CLEANUP(buffer_done) Buffer path = {0};
    buffer_add_text(&path, "/v1/hub/sources");
    path_add_query(&path, "board", string_at(sync->daemon, "board"));
    if (!client_get(sync->hub, &answer, error, "%s", path.bytes))
        return false;
    size_t index;
    json_t *source;
    json_array_foreach (json_at(answer, "sources"), index, source)
        if (json_equal(json_at(source, "database"), json_at(sync->daemon, "database")))
            sync->seq = sync->sent_seq = number_at(source, "seq");
    /* A board that is behind the hub's record has been restored from a backup. */
    if (option_value(sync->invocation, "rescan") || sync->seq > number_at(sync->daemon, "seq"))
        sync->seq = 0;
    return true;
}

static bool send_batch(Sync *sync, Error *error)
{
    CLEANUP(json_decref) json_t *receipt = NULL;
    CLEANUP(json_decref)
    json_t *body = json_pack("{s:O,s:{s:s,s:s,s:I}}", "jobs", sync->batch, "source", "board",
                             string_at(sync->daemon, "board"), "database",
                             string_at(sync->daemon, "database"), "seq", (json_int_t)sync->seq);
    if (!client_send(sync->hub, "POST", body, &receipt, error, "/v1/hub/results"))
        return false;
    sync->added += number_at(receipt, "added");
    sync->repeated += number_at(receipt, "repeated");
    size_t index;
    json_t *refusal;
    json_array_foreach (json_at(receipt, "refused"), index, refusal) {
        const json_t *job =
            json_array_get(sync->batch, (size_t)json_integer_value(json_at(refusal, "index")));
        say("nnbench: the hub refused job %.0f of %s: %s (at %s)", number_at(job, "id"),
            string_at(sync->daemon, "board"), string_at(refusal, "detail"),
            string_at(refusal, "pointer"));
        sync->refused++;
    }
    json_array_clear(sync->batch);
    sync->batch_bytes = 0;
    sync->sent_seq = sync->seq;
    return true;
}

/* A job that has not ended gets a higher `seq` when it does. */
static bool add_job(Sync *sync, json_t *listed, Error *error)
{
    if (!text_has_word("done failed", string_at(listed, "state")))
        return true;
    CLEANUP(json_decref) json_t *job = NULL;
    if (option_value(sync->invocation, "brief"))
        job = json_incref(listed);
    else if (!client_get(sync->board, &job, error, "/v1/jobs/%.0f", number_at(listed, "id")))
        return error->kind == ERROR_NOT_FOUND; /* retention has just taken it */
    else if (!job_add_samples(sync->board, job, error))
        return false;
    sync->batch_bytes += job_fit(job, sync->max_body_bytes);
    json_array_append(sync->batch, job);
    return true;
}

static bool read_seq(const Sync *sync, const json_t *holder, double *ret, Error *error)
{
    *ret = number_at(holder, "seq");
    return (*ret >= sync->seq && *ret <= 0x1p53) ||
           fail(error, ERROR_DAEMON, "%s lists its jobs out of order", client_url(sync->board));
}

static bool send_page(Sync *sync, bool *ret_is_last, Error *error)
{
    CLEANUP(json_decref) json_t *page = NULL;
    double start = sync->seq, seq;
    if (!client_get(sync->board, &page, error, "/v1/jobs?after_seq=%.0f&limit=%d", start,
                    PAGE_JOBS))
        return false;
    size_t index;
    json_t *job;
    json_array_foreach (json_at(page, "jobs"), index, job) {
        if (!read_seq(sync, job, &sync->seq, error) || !add_job(sync, job, error))
            return false;
        if (sync->batch_bytes > MIN(BATCH_BYTES, sync->max_body_bytes / 4) &&
            !send_batch(sync, error))
            return false;
    }
    *ret_is_last = !json_at(page, "next") || sync->seq == start;
    if (*ret_is_last && !read_seq(sync, page, &seq, error))
        return false;
    sync->seq = *ret_is_last ? seq : sync->seq;
    return (sync->seq == sync->sent_seq && !json_array_size(sync->batch)) ||
           send_batch(sync, error);
}

static bool sync_board(Sync *sync, const char *url, Error *error)
{
    if (!client_open(sync->invocation, url, &sync->board, error) ||
        !client_get(sync->board, &sync->daemon, error, "/v1/daemon") || !find_start(sync, error))
        return false;
    for (bool is_last = false; !is_last;)
        if (!send_page(sync, &is_last, error))
            return false;
    return true;
}

/* One board's trouble does not keep the others' results from the hub. */
static bool sync_boards(Invocation *invocation, Error *error)
{
    CLEANUP(output_done) Output output = {0};
    CLEANUP(client_free) Client *hub = NULL;
    double max_body_bytes;
    if (!output_prepare(&output, invocation, error) || !hub_open(invocation, &hub, error) ||
        !hub_check(hub, &max_body_bytes, error))
        return false;
    CLEANUP(table_done) Table table = {0};
    CLEANUP(json_decref) json_t *report = json_pack("{s:[]}", "boards");
    table_header(&table, "Board|>Added|>Repeated|>Refused|Notes");
    for (int i = 0; i < MAX(invocation->operand_count, 1); i++) {
        const char *url = invocation->operand_count ? invocation->operands[i] : NULL;
        CLEANUP(sync_done) Sync sync = {invocation, hub, NULL, max_body_bytes, NULL, json_array()};
        bool synced = sync_board(&sync, url, error);
        if (!synced && !url)
            return false;
        if (!synced)
            say("nnbench: %s: %s", url, error->detail);
        ExitCode code = !synced && error->kind == ERROR_DAEMON ? EXIT_NO_DAEMON
                        : !synced || sync.refused > 0          ? EXIT_BAD_INPUT
                                                               : EXIT_OK;
        invocation->exit_code = MAX(invocation->exit_code, code);
        const char *name = json_string_value(json_at(sync.daemon, "board")) ?: url;
        json_array_append_new(
            json_at(report, "boards"),
            json_pack("{s:o,s:I,s:I,s:I,s:o}", "board", json_text(name), "added",
                      (json_int_t)sync.added, "repeated", (json_int_t)sync.repeated, "refused",
                      (json_int_t)sync.refused, "error", json_text(synced ? NULL : error->detail)));
        table_text(&table, name ?: "");
        table_cell(&table, "%.0f", sync.added);
        table_cell(&table, "%.0f", sync.repeated);
        table_cell(&table, "%.0f", sync.refused);
        table_text(&table, synced ? "" : "not finished");
    }
    return output_view(&output, report, &table, NULL, error);
}

const Command FARM_PUSH = {
    .name = "push",
    .summary = "Send this board's new results to the hub",
    .details = "Jobs that are done or failed are sent. A repeat does no harm, and a board that\n"
               "was offline catches up.\n",
    .examples = "nnbench farm push --hub lab-hub\n",
    .groups = {&HUB_OPTIONS, &SYNC_OPTIONS, &VIEW_OPTIONS},
    .run = sync_boards,
};

const Command FARM_PULL = {
    .name = "pull",
    .operands = "URL...",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .summary = "Fetch these boards' new results into the hub",
    .details = "It is push for boards that cannot reach the hub. A read-only token will do for\n"
               "them. If a board does not answer, the rest are fetched and the exit code is 3.\n",
    .examples = "nnbench farm pull board7 board8 --hub localhost\n",
    .groups = {&HUB_OPTIONS, &SYNC_OPTIONS, &VIEW_OPTIONS},
    .run = sync_boards,
};
