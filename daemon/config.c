#include "daemon/config.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "base/text.h"
#include "base/text_file.h"
#include "daemon/runtimes/settings.h"
#include "formats/job/runtime_job.h"
#include "formats/job/suite.h"

#define MAX_CONFIG_BYTES (1u << 20)
#define DAY_S 86400

#define AT(member) offsetof(Config, member)

static const Field CONFIG_FIELDS[] = {
    {"listen", &field_string, AT(listen)},
    {"state_dir", &field_string, AT(state_dir)},
    {"board_name", &field_string, AT(api.board_name)},
    {"hub", &field_bool, AT(api.hub), .fallback = "false"},

    {"token_file", &field_string, AT(api.token_file)},
    {"allow_unauthenticated", &field_bool, AT(allow_unauthenticated), .fallback = "false"},
    {"tls_certificate", &field_string, AT(api.tls_certificate)},
    {"tls_key", &field_string, AT(api.tls_key)},
    {"allowed_origins", &field_json, AT(api.allowed_origins)},
    {"allowed_hosts", &field_json, AT(api.allowed_hosts)},

    {"max_body_mb", &field_int, AT(api.limits.max_body_mb), .fallback = "64", .min = 1, .max = 128},
    {"max_upload_mb", &field_int, AT(api.limits.max_upload_mb), .fallback = "16384", .min = 1,
     .max = INT32_MAX},
    {"max_suite_jobs", &field_int, AT(api.limits.max_suite_jobs), .fallback = "100000", .min = 1,
     .max = MAX_SUITE_JOBS},
    {"max_queued_jobs", &field_int, AT(api.limits.max_queued_jobs), .fallback = "1000000", .min = 1,
     .max = INT32_MAX},
    {"max_connections", &field_int, AT(api.limits.max_connections), .fallback = "2048", .min = 4,
     .max = 30000},
    {"client_memory_mb", &field_int, AT(api.limits.client_memory_mb), .fallback = "96", .min = 8,
     .max = 65536},
    {"idle_timeout_s", &field_int, AT(api.limits.idle_timeout_s), .fallback = "60", .min = 1,
     .max = DAY_S},

    {"concurrent_devices", &field_bool, AT(concurrent_devices), .fallback = "false"},
    {"device_list_timeout_s", &field_double, AT(device_list_timeout_s), .fallback = "20",
     .min = 0.001, .max = DAY_S},
    {"worker_start_timeout_s", &field_double, AT(worker_start_timeout_s), .fallback = "60",
     .min = 0.001, .max = DAY_S},
    {"compile_timeout_s", &field_double, AT(compile_timeout_s), .fallback = "120", .min = 0.001,
     .max = DAY_S},
    {"device_scan_s", &field_double, AT(device_scan_s), .fallback = "10", .min = 0, .max = DAY_S},
    {"inspect_timeout_s", &field_double, AT(inspect_timeout_s), .fallback = "60", .min = 0.001,
     .max = DAY_S},
    {"device_grace_s", &field_double, AT(device_grace_s), .fallback = "10", .max = 365 * DAY_S},

    {"kept_tensors_mb", &field_int, AT(kept_tensors_mb), .fallback = "1024", .max = INT32_MAX},
    {"retention_jobs", &field_int64, AT(retention_jobs), .fallback = "0", .max = 0x1p53},
    {"retention_days", &field_double, AT(retention_days), .fallback = "0", .max = 36500},

    {"sysfs_root", &field_string, AT(sysfs_root)},
    {"power_sensor", &field_string, AT(power_sensor)},
    {"worker_cpus", &field_string, AT(worker_cpus)},
    {"opencl_libraries", &field_json, AT(opencl_libraries)},
    {"memory_budget_mb", &field_int, AT(memory_budget_mb), .fallback = "0", .max = INT32_MAX},
    {"plan_cache_mb", &field_int, AT(plan_cache_mb), .fallback = "512", .max = INT32_MAX},
    {"program_cache_mb", &field_int, AT(program_cache_mb), .fallback = "512", .max = INT32_MAX},
    {"reference_cache_mb", &field_int, AT(reference_cache_mb), .fallback = "256", .max = INT32_MAX},
    {"allow_custom_kernels", &field_bool, AT(api.allow_custom_kernels), .fallback = "false"},
    {"allow_governor_pinning", &field_bool, AT(allow_governor_pinning), .fallback = "false"},

    {"onnxruntime_library", &field_string, AT(onnxruntime_library)},
    {"onnxruntime_accelerator", &field_string, AT(onnxruntime_accelerator)},
    {"onnxruntime_options", &field_string, AT(onnxruntime_options)},
    {"litert_library", &field_string, AT(litert_library)},
    {"litert_accelerator", &field_string, AT(litert_accelerator)},
    {"litert_options", &field_string, AT(litert_options)},
    {"tflite_library", &field_string, AT(tflite_library)},
    {"tflite_delegate", &field_string, AT(tflite_delegate)},
    {"tflite_options", &field_string, AT(tflite_options)},
    {"llama_bench", &field_string, AT(llama_bench)},
    {"llama_options", &field_string, AT(llama_options)},
    {"runtime_threads", &field_int, AT(runtime_threads), .fallback = "0",
     .max = MAX_RUNTIME_THREADS},
    {0},
};

static char *lower_case(char *text)
{
    for (char *letter = text; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return text;
}

static char *unquote(char *text)
{
    size_t length = strlen(text);
    if (length < 2 || text[0] != '"' || text[length - 1] != '"')
        return text;
    text[length - 1] = '\0';
    return text + 1;
}

/* A # inside a word, as in a path, starts none. */
static void cut_comment(char *line)
{
    char *mark = strchr(line, '#');
    while (mark && mark != line && !isspace((unsigned char)mark[-1]))
        mark = strchr(mark + 1, '#');
    if (mark)
        *mark = '\0';
}

static bool is_list(const char *key)
{
    for (const Field *field = CONFIG_FIELDS; field->name; field++)
        if (strcmp(field->name, key) == 0)
            return field->type == &field_json;
    return false;
}

static void add_items(json_t *values, const char *key, char *items)
{
    if (!json_object_get(values, key))
        json_object_set_new(values, key, json_array());
    /* The quotes may stand around each item, or around all of them. */
    for (char *item; (item = strsep(&items, ",\""));)
        if (*(item = text_trim(item)))
            json_array_append_new(json_object_get(values, key), json_string(item));
}

static bool check_value(const char *key, const char *text, Error *error)
{
    CLEANUP(json_decref) json_t *alone = json_pack("{s:s}", key, text);
    Config scratch = {0};
    if (!fields_read(CONFIG_FIELDS, alone, &scratch, error))
        return false;
    if (scratch.worker_cpus && !text_has_word("big little all", text) &&
        text[strspn(text, "0123456789,-")])
        return fail(error, ERROR_INVALID,
                    "worker_cpus: expected big, little, all or a list such as 4-7, got \"%s\"",
                    text);
    const char *options =
        scratch.onnxruntime_options ?: scratch.litert_options ?: scratch.tflite_options ?: scratch.llama_options;
    CLEANUP(json_decref) json_t *parsed = NULL;
    if (options && !runtime_options_parse(options, &parsed, error))
        return fail_within(error, "%s", key);
    return *text || is_list(key) || fail(error, ERROR_INVALID, "%s has no value", key);
}

static bool read_line(char *line, json_t *values, Error *error)
{
    cut_comment(line);
    if (!text_is_utf8(line))
        return fail(error, ERROR_SYNTAX, "the line is not UTF-8");
    char *key = text_trim(strsep(&line, "="));
    if (!line)
        return !*key || fail(error, ERROR_SYNTAX, "expected \"key = value\", got \"%.60s\"", key);

    lower_case(key);
    char *text = unquote(text_trim(line));
    if (strcmp(key, "worker_cpus") == 0)
        lower_case(text);
    if (!check_value(key, text, error))
        return false;
    if (is_list(key))
        add_items(values, key, text);
    else if (json_object_get(values, key))
        return fail(error, ERROR_INVALID, "%s is set twice", key);
    else
        json_object_set_new(values, key, json_string(text));
    return true;
}

static bool read_file(const char *path, json_t *values, Error *error)
{
    CLEANUP(free) char *text = NULL;
    if (!text_file_read(path, MAX_CONFIG_BYTES, &text, error))
        return false;
    char *rest = text, *line;
    for (int number = 1; (line = text_next_line(&rest)); number++)
        if (!read_line(line, values, error))
            return fail_within(error, "%s, line %d", path, number);
    return true;
}

/* systemd's StateDirectory=, else where the XDG specification puts state. */
static json_t *default_state_dir(void)
{
    static const char *const PLACES[][2] = {{"STATE_DIRECTORY", ""},
                                            {"XDG_STATE_HOME", "/nnbenchd"},
                                            {"HOME", "/.local/state/nnbenchd"}};
    for (size_t i = 0; i < COUNT_OF(PLACES); i++) {
        const char *base = getenv(PLACES[i][0]);
        json_t *path = base && *base ? json_sprintf("%s%s", base, PLACES[i][1]) : NULL;
        if (path)
            return path;
    }
    return json_string("/var/lib/nnbenchd");
}

static void add_default_texts(json_t *values)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    CLEANUP(json_decref)
    json_t *defaults = json_pack("{s:s,s:o,s:o,s:s,s:s}", "listen", "127.0.0.1:8470", "state_dir",
                                 default_state_dir(), "board_name", json_text(host), "sysfs_root",
                                 "/sys", "worker_cpus", "big");
    json_object_update_missing(values, defaults);
}

bool config_load(const char *path, json_t *overrides, Config **ret, Error *error)
{
    CLEANUP(config_free) Config *config = must_calloc(1, sizeof *config);
    config->values = json_object();
    if (path && !read_file(path, config->values, error))
        return false;
    json_object_update(config->values, overrides);
    add_default_texts(config->values);
    if (!fields_read(CONFIG_FIELDS, config->values, config, error))
        return false;
    if (!config->api.tls_certificate != !config->api.tls_key)
        return fail(error, ERROR_INVALID, "tls_certificate and tls_key go together: set both");
    *ret = TAKE(config);
    return true;
}

void config_free(Config *config)
{
    if (config)
        json_decref(config->values);
    free(config);
}

json_t *config_json(const Config *config)
{
    return fields_write(CONFIG_FIELDS, config);
}
