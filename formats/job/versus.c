/* A/B jobs: side B is `versus` merged over the job. */
#include "base/text.h"
#include "formats/job/request.h"

static const char *const SUBJECTS[] = {"op", "model", "graph", "ck"};

json_t *merge_patch(const json_t *target, const json_t *patch)
{
    if (!json_is_object(patch))
        return json_incref((json_t *)patch);
    json_t *merged = json_is_object(target) ? json_copy((json_t *)target) : json_object();
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)patch, key, value) {
        if (json_is_null(value))
            json_object_del(merged, key);
        else
            json_object_set_new(merged, key, merge_patch(json_object_get(merged, key), value));
    }
    return merged;
}

static bool names_a_subject(const json_t *versus)
{
    for (size_t i = 0; i < COUNT_OF(SUBJECTS); i++)
        if (member_given(versus, SUBJECTS[i]))
            return true;
    return false;
}

/* Adds nulls to `patch` that take back whatever `filled` has under `key` and `given` has not. */
static void undo_default(json_t *patch, const char *key, const json_t *filled, const json_t *given)
{
    json_t *value = json_object_get(filled, key), *changes = json_object_get(patch, key);
    if (!value || (changes && !json_is_object(changes)))
        return;
    if (!changes && !member_given(given, key)) {
        json_object_set_new(patch, key, json_null());
        return;
    }
    CLEANUP(json_decref) json_t *nested = changes ? json_copy(changes) : json_object();
    const char *name;
    json_t *member;
    json_object_foreach (value, name, member)
        undo_default(nested, name, value, json_object_get(given, key));
    if (json_object_size(nested))
        json_object_set(patch, key, nested);
}

json_t *versus_for_request(const Job *job, const json_t *request)
{
    /* These defaults depend on what is run, so side A's are not side B's. */
    static const char *const DEPENDENT[] = {"dtype",  "layout",     "seed",        "batch", "tune",
                                            "params", "preprocess", "conv_method", "ck",    "llm"};
    json_t *versus = json_copy(job->versus);
    if (names_a_subject(versus))
        for (size_t i = 0; i < COUNT_OF(DEPENDENT); i++)
            undo_default(versus, DEPENDENT[i], request, job->body);
    if (job->variant)
        undo_default(versus, "tune", request, job->body);
    return versus;
}

static bool check_versus(const json_t *versus, Error *error)
{
    if (!json_is_object(versus))
        return fail(error, ERROR_INVALID, "expected an object of the fields that differ, got %s",
                    value_text(versus).text);
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)versus, key, value) {
        if (text_has_word("device lease priority tags timeout_s budget_ms measure versus", key)) {
            error_set(error, ERROR_INVALID, "",
                      "both sides share %s, as they take turns in one job", key);
            return fail_under_key(error, key);
        }
    }
    return true;
}

static json_t *side_b_body(const Job *job)
{
    CLEANUP(json_decref) json_t *base = json_copy(job->body);
    json_object_del(base, "versus");
    if (names_a_subject(job->versus))
        for (size_t i = 0; i < COUNT_OF(SUBJECTS); i++)
            if (!member_given(job->versus, SUBJECTS[i]))
                json_object_del(base, SUBJECTS[i]);

    /* The same tensor in the other layout is what anyone comparing layouts means. */
    int layout;
    Error ignored;
    if (job->input.rank && !job_is_upload(job) &&
        read_choice(json_object_get(job->versus, "layout"), LAYOUT_CHOICES, &layout, &ignored)) {
        Shape logical = shape_from_layout(&job->input, job->layout);
        Shape reordered = shape_in_layout(&logical, (Layout)layout);
        json_object_set_new(base, "input", shape_json(&reordered));
    }
    return merge_patch(base, job->versus);
}

bool job_side_b(const Job *job, Job **ret, Error *error)
{
    if (check_versus(job->versus, error)) {
        CLEANUP(json_decref) json_t *body = side_b_body(job);
        if (job_parse(body, ret, error))
            return true;
    }
    error_prefix(error, "versus");
    return fail_under(error, "/versus");
}
