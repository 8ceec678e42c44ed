#include "api/hub/intake.h"

#include <string.h>

#include "api/admission/admit.h"
#include "api/hub/cell_source.h"
#include "api/hub/conformance.h"
#include "api/hub/task_key.h"
#include "base/clock.h"
#include "base/json_print.h"
#include "base/timestamp.h"
#include "store/hub/intake.h"

/* Of what a list shows of a job, so that a page of them fits in memory. */
#define MAX_LISTED_BYTES (256u << 10)
#define MAX_ENVIRONMENT_BYTES 1000 /* of each text that the fleet view shows */
#define MAX_CLOCK_LEAD_MS 86400000

/* The texts that a ForeignJob points to. */
typedef struct {
    char *request, *short_request, *native, *error, *result, *layers, *samples;
} Texts;

static void texts_done_at_exit(Texts *texts)
{
    char *all[] = {texts->request, texts->short_request, texts->native, texts->error,
                   texts->result,  texts->layers,        texts->samples};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        free(all[i]);
}

static const char *text_member(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static bool check_uuid(const char *text, Error *error)
{
    static const char FORM[] = "00000000-0000-0000-0000-000000000000";
    bool valid = strlen(text) == strlen(FORM);
    for (size_t i = 0; valid && FORM[i]; i++)
        valid = strchr(FORM[i] == '-' ? "-" : "0123456789abcdef", text[i]);
    return valid || fail_at(error, ERROR_INVALID, "/uuid",
                            "expected a UUID in lower case, got \"%.60s\"", text);
}

static bool check_name(const json_t *object, const char *key, Error *error)
{
    for (const char *at = json_get_string(object, key); *at; at++) {
        if ((unsigned char)*at < ' ' || *at == 0x7f) {
            error_set(error, ERROR_INVALID, "", "a name may hold no control character");
            return fail_under(error, "/%s", key);
        }
    }
    return true;
}

static bool check_environment(const json_t *result, Error *error)
{
    const char *key;
    json_t *value;
    json_object_foreach (json_at(result, "environment"), key, value)
        if (json_string_length(value) > MAX_ENVIRONMENT_BYTES)
            return fail_at(error, ERROR_INVALID, "/result/environment",
                           "\"%.60s\" is longer than %d bytes", key, MAX_ENVIRONMENT_BYTES);
    return true;
}

/* A time from a clock that runs far ahead becomes the hub's: it would pass for the newest for
 * years, and would keep retention from deleting anything after it. */
static bool read_time(const json_t *job, const char *key, int64_t *ret_ms, Error *error)
{
    *ret_ms = 0;
    if (json_at(job, key) && !timestamp_parse(text_member(job, key), ret_ms, error))
        return fail_under(error, "/%s", key);
    int64_t now_ms = calendar_ms();
    *ret_ms = *ret_ms > now_ms + MAX_CLOCK_LEAD_MS ? now_ms : MAX(*ret_ms, 0);
    return true;
}

static char *find_task_key(const json_t *job)
{
    const char *key = json_get_string(job, "idempotency_key");
    const char *mark = strrchr(key, TASK_ATTEMPT_MARK);
    if (!mark || strncmp(key, TASK_KEY_PREFIX, strlen(TASK_KEY_PREFIX)) != 0)
        return NULL;
    key += strlen(TASK_KEY_PREFIX);
    return must_format("%.*s", (int)(mark - key), key);
}

static bool print_texts(const json_t *job, Texts *texts, Error *error)
{
    json_t *request = json_at(job, "request");
    CLEANUP(json_decref) json_t *short_request = request_without_values(request);
    CLEANUP(json_decref) json_t *result = json_copy(json_at(job, "result"));
    /* The layers are spliced back in behind another member. */
    if (json_object_size(result) > 1) {
        texts->layers = json_print(json_at(result, "layers"));
        json_object_del(result, "layers");
    }
    texts->short_request = json_print(short_request);
    texts->request = json_equal(request, short_request) ? NULL : json_print(request);
    texts->native = json_print(json_at(job, "native"));
    texts->error = json_print(json_at(job, "error"));
    texts->result = json_print(result);
    texts->samples = json_print(json_at(job, "samples"));
    size_t listed = strlen(texts->short_request) + strlen(texts->native ?: "") +
                    strlen(texts->error ?: "") + strlen(texts->result ?: "") +
                    json_dumpb(json_at(job, "files"), NULL, 0, JSON_COMPACT);
    return listed <= MAX_LISTED_BYTES ||
           fail(error, ERROR_INVALID,
                "without its layers, samples and tensor values a job may have %u bytes, not %zu",
                MAX_LISTED_BYTES, listed);
}

static bool add_job(Store *store, const json_t *job, const char *task_key, Error *error)
{
    CLEANUP(texts_done) Texts texts = {0};
    if (!print_texts(job, &texts, error))
        return false;
    const json_t *request = json_at(job, "request"),
                 *definition = json_at(job, "native") ?: request;
    ForeignJob foreign = {
        .job = {.board = text_member(job, "board"),
                .device = text_member(job, "device"),
                .op = text_member(definition, "op"),
                .model = text_member(definition, "model"),
                .workload = text_member(job, "workload"),
                .request = texts.request,
                .short_request = texts.short_request,
                .native = texts.native,
                .tags = json_at(request, "tags"),
                .files = json_at(job, "files"),
                /* Any other is unique only on its own board. */
                .idempotency_key = task_key ? text_member(job, "idempotency_key") : NULL},
        .uuid = text_member(job, "uuid"),
        .task_key = task_key,
        .state = strcmp(text_member(job, "state"), "done") == 0 ? JOB_DONE : JOB_FAILED,
        .attempts = (int32_t)json_get_number(job, "attempts", 1),
        .error = texts.error,
        .result = texts.result,
        .layers = texts.layers,
        .samples = texts.samples,
    };
    if (!read_time(job, "created_at", &foreign.created_ms, error) ||
        !read_time(job, "started_at", &foreign.started_ms, error) ||
        !read_time(job, "finished_at", &foreign.finished_ms, error))
        return false;
    CLEANUP(cell_source_done) CellSource source = {0};
    foreign.cell = cell_from_job(job, &source) ? &source.cell : NULL;
    source.cell.finished_ms = foreign.finished_ms;
    return store_add_result(store, &foreign, error);
}

/* A fault of the job is ERROR_INVALID, and is found before anything is written. */
static bool take_job(Store *store, const json_t *schemas, const json_t *job, bool *ret_is_repeat,
                     Error *error)
{
    if (!check_conformance(schemas, "HandedJob", job, error) ||
        !check_uuid(text_member(job, "uuid"), error) || !check_name(job, "board", error) ||
        !check_name(job, "device", error) || !check_environment(json_at(job, "result"), error))
        return false;
    if (strcmp(text_member(job, "state"), "done") == 0 && !json_at(job, "result/timing"))
        return fail_at(error, ERROR_INVALID, "/result", "a job that is done has a timed result");
    CLEANUP(free) char *task_key = find_task_key(job);
    return store_has_result(store, text_member(job, "uuid"), task_key, ret_is_repeat, error) &&
           (*ret_is_repeat || add_job(store, job, task_key, error));
}

static bool take_jobs(Store *store, const json_t *schemas, const json_t *jobs, json_t **ret,
                      Error *error)
{
    CLEANUP(json_decref) json_t *refused = json_array();
    int added = 0, repeated = 0;
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        bool is_repeat;
        if (take_job(store, schemas, json_array_get(jobs, i), &is_repeat, error)) {
            added += !is_repeat;
            repeated += is_repeat;
            continue;
        }
        if (error->kind != ERROR_INVALID)
            return false;
        error_nest(error, "/jobs/%zu", i);
        json_array_append_new(refused, json_pack("{s:i,s:o,s:o}", "index", (int)i, "detail",
                                                 json_text(error->detail), "pointer",
                                                 json_text(error->pointer)));
    }
    *ret = json_pack("{s:i,s:i,s:O}", "added", added, "repeated", repeated, "refused", refused);
    return true;
}

bool hub_take_in(Store *store, const json_t *schemas, const json_t *hand_in, json_t **ret_receipt,
                 Error *error)
{
    static const Field FIELDS[] = {{"jobs", &field_json}, {"source", &field_json}, {0}};
    const json_t *ignored;
    if (!fields_read(FIELDS, hand_in, &ignored, error) ||
        !check_conformance(schemas, "HandIn", hand_in, error))
        return false;
    const json_t *source = json_at(hand_in, "source");
    if (!check_name(source, "board", error))
        return fail_under(error, "/source");

    CLEANUP(json_decref) json_t *receipt = NULL;
    bool stored = store_begin(store, error) &&
                  take_jobs(store, schemas, json_at(hand_in, "jobs"), &receipt, error) &&
                  (!source || store_set_source(store, text_member(source, "board"),
                                               text_member(source, "database"),
                                               json_integer_value(json_at(source, "seq")), error));
    if (!store_end(store, stored, error))
        return false;
    *ret_receipt = TAKE(receipt);
    return true;
}
