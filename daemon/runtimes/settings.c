#include "daemon/runtimes/settings.h"

#include <string.h>

#include "base/text_file.h"
#include "daemon/board/cpus.h"
#include "formats/job/runtime_job.h"

bool runtime_options_parse(const char *text, json_t **ret, Error *error)
{
    CLEANUP(json_decref) json_t *options = json_object();
    CLEANUP(free) char *copy = must_strdup(text);
    for (char *rest = copy, *value; (value = strsep(&rest, ";"));) {
        const char *name = text_trim(strsep(&value, "="));
        if (!*name && !value)
            continue;
        if (!*name || !value)
            return fail(error, ERROR_INVALID, "expected \"name=value; name=value\", got \"%.100s\"",
                        text);
        json_object_set_new(options, name, json_text(text_trim(value)));
    }
    *ret = TAKE(options);
    return true;
}

static const char *setting(const json_t *config, const char *id, const char *name)
{
    CLEANUP(free) char *key = must_format("%s_%s", id, name);
    return json_string_value(json_object_get(config, key));
}

bool runtime_settings(const char *id, const json_t *config, const json_t *request, json_t **ret,
                      Error *error)
{
    bool is_llama = strcmp(id, LLAMA_DEVICE) == 0;
    const char *fallback = setting(config, id, "delegate") ? "delegate" : "cpu";
    const char *usual = is_llama ? "auto" : setting(config, id, "accelerator") ?: fallback;
    RuntimeRequest wanted;
    if (!runtime_request_read(request, &wanted, error))
        return false;
    const char *accelerator = wanted.accelerator ?: usual;

    /* A library's options would mean nothing to another accelerator than their own. */
    bool has_options = is_llama || strcasecmp(accelerator, usual) == 0;
    const char *text = has_options ? setting(config, id, "options") : NULL;
    json_t *options, *value;
    if (!runtime_options_parse(text ?: "", &options, error))
        return false;
    const char *name;
    json_object_foreach (wanted.options, name, value) {
        CLEANUP(free) char *word = runtime_option_text(value);
        json_object_set_new(options, name, json_text(word));
    }
    cpu_set_t cores = cpus_allowed();
    int threads = wanted.threads ?: (int)json_get_number(config, "runtime_threads", 0);
    *ret = json_pack("{s:i, s:s, s:o}", "threads", threads ?: CPU_COUNT(&cores), "accelerator",
                     accelerator, "options", options);
    return true;
}
