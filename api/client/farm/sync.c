/* nnbench farm push and pull. The hub remembers each board's `seq` in the same transaction as its
 * results, so either command can be cut off anywhere, and both can serve one board. */

#include <stdatomic.h>

#include "api/client/farm/farm.h"
#include "api/client/farm/hub.h"
#include "api/client/output/output.h"
#include "api/client/output/text.h"
#include "base/clock.h"
#include "base/parallel.h"
#include "base/text.h"

#define PAGE_JOBS 200
#define BATCH_SHARE 0.25 /* of what a request to the hub may have */
#define BOARDS_AT_ONCE 8

/* A frozen board's kernel still accepts connections. */
#define GREETING_TIMEOUT_S 15

#define BUSY_PAUSE_MS 1000
#define BUSY_TRIES 60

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
    const char *url; /* NULL for the daemon of --url */
    HubLimits limits;
    Client *hub, *board;
    json_t *daemon; /* the board's description of itself */
    json_t *batch;
    double batch_share;
    double seq, sent_seq; /* how far the batch reaches, and the hub's record */
    double added, repeated, refused;
    Error *failure; /* NULL if all went well */
} Sync;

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

/* Many boards that hand in at once can fill the hub's memory for a moment. */
static bool hand_in(Client *hub, const json_t *body, json_t **ret_receipt, Error *error)
{
    Call call = {"POST", "/v1/hub/results", .body = body};
    for (int tries = 1; !client_call_json(hub, &call, ret_receipt, error); tries++) {
        if (call.status != 429 || tries == BUSY_TRIES)
            return false;
        sleep_ms(BUSY_PAUSE_MS);
    }
    return true;
}

static bool send_batch(Sync *sync, Error *error)
{
    CLEANUP(json_decref) json_t *receipt = NULL;
    CLEANUP(json_decref)
    json_t *body = json_pack("{s:O,s:{s:s,s:s,s:I}}", "jobs", sync->batch, "source", "board",
                             string_at(sync->daemon, "board"), "database",
                             string_at(sync->daemon, "database"), "seq", (json_int_t)sync->seq);
    if (!hand_in(sync->hub, body, &receipt, error))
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
    sync->batch_share = 0;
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
    sync->batch_share += job_fit(job, &sync->limits);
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
        if (sync->batch_share > BATCH_SHARE && !send_batch(sync, error))
            return false;
    }
    *ret_is_last = !json_at(page, "next") || sync->seq == start;
    if (*ret_is_last && !read_seq(sync, page, &seq, error))
        return false;
    sync->seq = *ret_is_last ? seq : sync->seq;
    return (sync->seq == sync->sent_seq && !json_array_size(sync->batch)) ||
           send_batch(sync, error);
}

static bool sync_board(Sync *sync, Error *error)
{
    Call greeting = {.path = "/v1/daemon", .timeout_s = GREETING_TIMEOUT_S};
    if (!hub_open(sync->invocation, &sync->hub, error) ||
        !client_open(sync->invocation, sync->url, &sync->board, error) ||
        !client_call_json(sync->board, &greeting, &sync->daemon, error) || !find_start(sync, error))
        return false;
    for (bool is_last = false; !is_last;)
        if (!send_page(sync, &is_last, error))
            return false;
    return true;
}

typedef struct {
    Sync *syncs;
    int count;
    atomic_int next;
} Boards;

static void boards_done_at_exit(Boards *boards)
{
    for (int i = 0; i < boards->count; i++) {
        json_decref(boards->syncs[i].daemon);
        free(boards->syncs[i].failure);
    }
    free(boards->syncs);
}

/* Each thread takes whichever board is next, so a slow one holds up no other. */
static void sync_next_boards(void *context, int64_t begin, int64_t end)
{
    (void)begin, (void)end;
    Boards *boards = context;
    for (int i; (i = boards->next++) < boards->count;) {
        Sync *sync = &boards->syncs[i];
        CLEANUP(free) Error *error = must_calloc(1, sizeof *error);
        sync->batch = json_array();
        sync->failure = sync_board(sync, error) ? NULL : TAKE(error);
        json_decref(sync->batch);
        client_free(sync->board);
        client_free(sync->hub);
    }
}

static ExitCode report_board(const Sync *sync, json_t *rows, Table *table)
{
    const Error *failure = sync->failure;
    const char *name = json_string_value(json_at(sync->daemon, "board")) ?: sync->url;
    if (failure)
        say("nnbench: %s: %s", sync->url, failure->detail);
    json_array_append_new(rows,
                          json_pack("{s:o,s:I,s:I,s:I,s:o}", "board", json_text(name), "added",
                                    (json_int_t)sync->added, "repeated", (json_int_t)sync->repeated,
                                    "refused", (json_int_t)sync->refused, "error",
                                    json_text(failure ? failure->detail : NULL)));
    table_text(table, name ?: "");
    table_cell(table, "%.0f", sync->added);
    table_cell(table, "%.0f", sync->repeated);
    table_cell(table, "%.0f", sync->refused);
    table_text(table, failure ? "not finished" : "");
    return failure && failure->kind == ERROR_DAEMON ? EXIT_NO_DAEMON
           : failure || sync->refused > 0           ? EXIT_BAD_INPUT
                                                    : EXIT_OK;
}

/* One board's trouble does not keep the others' results from the hub. */
static bool sync_boards(Invocation *invocation, Error *error)
{
    CLEANUP(output_done) Output output = {0};
    CLEANUP(client_free) Client *hub = NULL;
    HubLimits limits;
    if (!output_prepare(&output, invocation, error) || !hub_open(invocation, &hub, error) ||
        !hub_check(hub, &limits, error))
        return false;
    int count = MAX(invocation->operand_count, 1);
    CLEANUP(boards_done) Boards boards = {must_calloc(count, sizeof(Sync)), count};
    for (int i = 0; i < count; i++)
        boards.syncs[i] =
            (Sync){invocation, invocation->operand_count ? invocation->operands[i] : NULL, limits};
    parallel_for(BOARDS_AT_ONCE, count, sync_next_boards, &boards);
    if (!invocation->operand_count && boards.syncs[0].failure) {
        *error = *boards.syncs[0].failure;
        return false;
    }

    CLEANUP(table_done) Table table = {0};
    CLEANUP(json_decref) json_t *report = json_pack("{s:[]}", "boards");
    table_header(&table, "Board|>Added|>Repeated|>Refused|Notes");
    for (int i = 0; i < count; i++) {
        ExitCode code = report_board(&boards.syncs[i], json_at(report, "boards"), &table);
        invocation->exit_code = MAX(invocation->exit_code, code);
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
