#include "compare/groups.h"

#include <string.h>

#include "base/sha256.h"

static const char *const NAME_FIELDS[] = {"op",     "model", "dtype", "layout", "input",
                                          "inputs", "batch", "seed",  "params", "weights",
                                          "image",  "llm",   NULL};

static const char *const SETTING_FIELDS[] = {"board",
                                             "device",
                                             "request/tune",
                                             "request/conv_method",
                                             "request/storage",
                                             "request/variant",
                                             "request/measure/transfers",
                                             NULL};

static char *key_of(const json_t *object, const char *const *paths)
{
    CLEANUP(json_decref) json_t *values = json_array();
    for (; *paths; paths++) {
        json_t *value = json_at(object, *paths);
        /* A job from an older release lacks newer request fields. A missing field counts as
         * "auto". */
        bool is_given = value && strcmp(json_string_value(value) ?: "", "auto") != 0;
        json_array_append(values, is_given ? value : json_null());
    }
    CLEANUP(free) char *text = json_dumps(values, JSON_COMPACT | JSON_SORT_KEYS);
    return must_strdup(digest_of(text, strlen(text)).hex);
}

char *job_name_key(const json_t *job)
{
    /* A job reduced by compare_outline has the key instead of the fields. */
    if (json_at(job, "name_key"))
        return must_strdup(json_get_string(job, "name_key"));
    const json_t *definition = json_at(job, "native") ?: json_at(job, "request");
    bool has_name = json_at(definition, "op") || json_at(definition, "model");
    return has_name ? key_of(definition, NAME_FIELDS) : must_strdup("");
}

static char *workload_key(const json_t *job)
{
    const json_t *workload = json_at(job, "result/workload") ?: json_at(job, "workload");
    return must_strdup(json_string_value(workload) ?: "");
}

typedef char *KeyOf(const json_t *job);

static char *full_key(const json_t *job, KeyOf *subject_of, bool with_settings)
{
    CLEANUP(free) char *subject = subject_of(job);
    if (!*subject || !with_settings)
        return TAKE(subject);
    CLEANUP(free) char *settings = key_of(job, SETTING_FIELDS);
    return must_format("%s %s %d %d", subject, settings, json_at(job, "result/versus") != NULL,
                       json_at(job, "result/sustained") != NULL);
}

json_t *group_repeats(const json_t *jobs)
{
    CLEANUP(json_decref) json_t *by_key = json_object();
    json_t *groups = json_array(), *job;
    size_t index;
    json_array_foreach (jobs, index, job) {
        CLEANUP(free) char *key = full_key(job, workload_key, true);
        json_t *group = *key ? json_object_get(by_key, key) : NULL;
        if (!group) {
            json_array_append_new(groups, group = json_array());
            json_object_set(by_key, key, group);
        }
        json_array_append(group, job);
    }
    return groups;
}

typedef struct {
    const json_t *groups_a, *groups_b;
    Partner *partners;
    bool *taken; /* for each of B's groups */
} Pairing;

static void pair(Pairing *pairing, size_t a, size_t b, const char *by)
{
    pairing->partners[a] = (Partner){json_array_get(pairing->groups_b, b), by};
    pairing->taken[b] = true;
}

static const json_t *first_job(const json_t *groups, size_t index)
{
    return json_array_get(json_array_get(groups, index), 0);
}

/* Pairs the still unpaired groups that have equal keys. If several share a key, they pair in
 * order. */
static void pair_by_key(Pairing *pairing, const char *by, KeyOf *subject_of, bool with_settings)
{
    CLEANUP(json_decref) json_t *waiting = json_object(); /* {key: indexes, last first} */
    for (size_t b = json_array_size(pairing->groups_b); b-- > 0;) {
        if (pairing->taken[b])
            continue;
        CLEANUP(free)
        char *key = full_key(first_job(pairing->groups_b, b), subject_of, with_settings);
        if (!json_object_get(waiting, key))
            json_object_set_new(waiting, key, json_array());
        json_array_append_new(json_object_get(waiting, key), json_integer((json_int_t)b));
    }
    for (size_t a = 0; a < json_array_size(pairing->groups_a); a++) {
        if (pairing->partners[a].group)
            continue;
        CLEANUP(free)
        char *key = full_key(first_job(pairing->groups_a, a), subject_of, with_settings);
        json_t *indexes = json_object_get(waiting, key);
        size_t left = json_array_size(indexes);
        if (!*key || !left)
            continue;
        pair(pairing, a, (size_t)json_integer_value(json_array_get(indexes, left - 1)), by);
        json_array_remove(indexes, left - 1);
    }
}

Partner *find_partners(const json_t *groups_a, const json_t *groups_b)
{
    size_t count_a = json_array_size(groups_a), count_b = json_array_size(groups_b);
    CLEANUP(free) bool *taken = must_calloc(count_b + 1, sizeof *taken);
    Pairing pairing = {groups_a, groups_b, must_calloc(count_a + 1, sizeof(Partner)), taken};
    pair_by_key(&pairing, "workload", workload_key, true);
    pair_by_key(&pairing, "workload", workload_key, false);
    pair_by_key(&pairing, "name", job_name_key, true);
    pair_by_key(&pairing, "name", job_name_key, false);
    for (size_t i = 0; i < count_a && count_a == count_b; i++) {
        bool same_size = json_array_size(json_array_get(groups_a, i)) ==
                         json_array_size(json_array_get(groups_b, i));
        if (same_size && !pairing.partners[i].group && !taken[i])
            pair(&pairing, i, i, "position");
    }
    return pairing.partners;
}
