/* The hub: one place for the results of many boards. */
#include "api/http/reply.h"
#include "api/http/writes.h"
#include "api/hub/intake.h"
#include "api/routes/tables.h"
#include "store/hub/fleet.h"
#include "store/hub/intake.h"

/* Nothing else is answered while a page is made. */
#define MAX_FLEET_CELLS 10000
#define NOT_A_HUB                                                                                  \
    {                                                                                              \
        409, "This daemon is not a hub."                                                           \
    }

static bool require_hub(const Request *request, Error *error)
{
    return request->api->options.hub ||
           fail(error, ERROR_CONFLICT,
                "the daemon of \"%s\" is not a hub; a hub has \"hub = true\" "
                "in its config file",
                request->api->options.board_name);
}

static bool write_results(Request *request, Store *store, Error *error)
{
    CLEANUP(json_decref) json_t *body = NULL;
    json_t *receipt;
    if (!request_json(request, &body, error) ||
        !hub_take_in(store, request->api->schemas, body, &receipt, error))
        return false;
    request_keep_json(request, receipt);
    return true;
}

static bool reply_receipt(Request *request, Error *error)
{
    (void)error;
    api_store_changed(request->api);
    return reply_json(request, 200, json_incref(request->state));
}

static bool take_results(Request *request, Error *error)
{
    bool is_large = request->body_size > MAX_QUICK_WRITE_BYTES;
    return require_hub(request, error) &&
           request_write(request, is_large, write_results, reply_receipt, error);
}

typedef struct {
    const char *board;
} SourceQuery;

static const Field SOURCE_FIELDS[] = {
    {"board", &field_string, offsetof(SourceQuery, board), "Only those of this board."},
    {0},
};

static bool list_sources(Request *request, Error *error)
{
    const SourceQuery *query = request->query;
    json_t *sources;
    return require_hub(request, error) &&
           store_list_sources(request->api->store, query->board, &sources, error) &&
           reply_json(request, 200, json_pack("{s:o}", "sources", sources));
}

typedef struct {
    const char *prefix;
    int32_t limit;
} KeyQuery;

static const Field KEY_FIELDS[] = {
    {"prefix", &field_string, offsetof(KeyQuery, prefix), "What the keys start with.",
     .required = true},
    {"limit", &field_int, offsetof(KeyQuery, limit), "How many to list; all are counted.", "1000",
     .max = 100000},
    {0},
};

static bool list_task_keys(Request *request, Error *error)
{
    const KeyQuery *query = request->query;
    json_t *keys;
    return require_hub(request, error) &&
           store_task_keys(request->api->store, query->prefix, query->limit, &keys, error) &&
           reply_json(request, 200, keys);
}

static const Field FLEET_FIELDS[] = {
    {"board", &field_string, offsetof(FleetQuery, board),
     "Only boards with this text in their name or their hardware's."},
    {"workload", &field_string, offsetof(FleetQuery, workload),
     "Only workloads with this text in their operator's or model's name, or at their key's start."},
    {"tag", &field_string, offsetof(FleetQuery, tag),
     "Only the boards and workloads of the newest 20,000 jobs with this tag."},
    {"boards", &field_int, offsetof(FleetQuery, boards), "How many boards.", "50", .min = 1,
     .max = 1000},
    {"board_offset", &field_int, offsetof(FleetQuery, board_offset), "Boards to skip.", "0",
     .max = INT32_MAX},
    {"workloads", &field_int, offsetof(FleetQuery, workloads),
     "How many workloads. Times `boards`, it may be 10,000 at most.", "50", .max = 1000},
    {"workload_offset", &field_int, offsetof(FleetQuery, workload_offset), "Workloads to skip.",
     "0", .max = INT32_MAX},
    {0},
};

static bool get_fleet(Request *request, Error *error)
{
    const FleetQuery *query = request->query;
    if (query->boards * query->workloads > MAX_FLEET_CELLS)
        return fail(error, ERROR_INVALID,
                    "in the query: %d boards by %d workloads are more than the %d cells of a page",
                    query->boards, query->workloads, MAX_FLEET_CELLS);
    json_t *fleet;
    return require_hub(request, error) && store_fleet(request->api->store, query, &fleet, error) &&
           reply_json(request, 200, fleet);
}

static bool write_forgetting(Request *request, Store *store, Error *error)
{
    return store_forget_board(store, request->name, error);
}

static bool reply_forgotten(Request *request, Error *error)
{
    (void)error;
    return reply_empty(request, 204);
}

/* Each of the board's workloads is judged again, against every other board. */
static bool forget_board(Request *request, Error *error)
{
    return require_hub(request, error) &&
           request_write(request, true, write_forgetting, reply_forgotten, error);
}

const Route HUB_ROUTES[] = {
    {"POST", "/v1/hub/results", take_results, "handInResults", "Hand in jobs that ended elsewhere",
     .body = "HandIn", .body_kind = LARGE_BODY,
     .answers = {{200, "What became of them. A repeat changes nothing.", "Receipt"}, NOT_A_HUB}},
    {"GET", "/v1/hub/sources", list_sources, "listSources",
     "Read how far each board has been pushed or pulled", QUERY(SourceQuery, SOURCE_FIELDS),
     .answers = {{200, "The boards' databases.", "SourceList"}, NOT_A_HUB}},
    {"GET", "/v1/hub/task-keys", list_task_keys, "listTaskKeys",
     "Read which jobs of a farm run have a result", QUERY(KeyQuery, KEY_FIELDS),
     .answers = {{200, "The keys, in order.", "TaskKeys"}, NOT_A_HUB}},
    {"GET", "/v1/hub/fleet", get_fleet, "getFleet", "Read workloads against boards",
     QUERY(FleetQuery, FLEET_FIELDS),
     .answers = {{200, "A page of the fleet, with what is marked first.", "Fleet"}, NOT_A_HUB}},
    {"DELETE", "/v1/hub/fleet/{name}", forget_board, "forgetBoard",
     "Take a board out of the fleet view",
     .answers = {{204, "It is gone until its next result. Its results stay."}, NOT_A_HUB}},
    {0},
};
