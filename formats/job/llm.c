#include "formats/job/llm.h"

#include <string.h>

#include "formats/job/request.h"

static bool read_prompt(const Field *field, const json_t *value, void *target, Error *error)
{
    (void)field;
    Prompt *prompt = target;
    int64_t count = (int64_t)json_array_size(value);
    if (!json_is_array(value) && !read_integer(value, 1, MAX_LLM_TOKENS, &count, error))
        return fail(error, ERROR_INVALID,
                    "expected a count from 1 to %d or a list of token ids, got %s; there is no "
                    "tokenizer",
                    MAX_LLM_TOKENS, value_text(value).text);
    if (count < 1 || count > MAX_LLM_TOKENS)
        return fail(error, ERROR_INVALID, "expected 1 to %d token ids, got %lld", MAX_LLM_TOKENS,
                    (long long)count);
    size_t index;
    json_t *id;
    json_array_foreach (value, index, id) {
        if (!json_is_integer(id) || json_integer_value(id) < 0 ||
            json_integer_value(id) > INT32_MAX) {
            error_set(error, ERROR_INVALID, "", "expected a token id, an integer from 0, got %s",
                      value_text(id).text);
            return fail_under(error, "/%zu", index);
        }
    }
    *prompt = (Prompt){(int32_t)count, json_is_array(value) ? (json_t *)value : NULL};
    return true;
}

static json_t *write_prompt(const Field *field, const void *source)
{
    (void)field;
    const Prompt *prompt = source;
    return prompt->ids ? json_incref(prompt->ids) : json_integer(prompt->count);
}

static json_t *prompt_schema(const Field *field)
{
    (void)field;
    return json_pack("{s:[s,s],s:i,s:i,s:i,s:i,s:{s:s,s:i}}", "type", "integer", "array", "minimum",
                     1, "maximum", MAX_LLM_TOKENS, "minItems", 1, "maxItems", MAX_LLM_TOKENS,
                     "items", "type", "integer", "minimum", 0);
}

static const FieldType PROMPT = {read_prompt, write_prompt, prompt_schema};

static const Field FIELDS[] = {
    {"prompt", &PROMPT, offsetof(LlmOptions, prompt),
     "How many tokens to read, drawn from the seed; or a list of their ids.", "512"},
    {"generate", &field_int, offsetof(LlmOptions, generate),
     "How many tokens to write, each the likeliest.", "128", .min = 1, .max = MAX_LLM_TOKENS},
    {"depth", &field_int, offsetof(LlmOptions, depth),
     "How many tokens are in the cache before the prompt.", "0", .min = 0, .max = MAX_LLM_TOKENS},
    {NULL},
};

static bool read_llm(const Field *field, const json_t *value, void *target, Error *error)
{
    (void)field;
    if (!fields_read(FIELDS, value, target, error))
        return false;
    const LlmOptions *llm = target;
    int total = llm->depth + llm->prompt.count + llm->generate;
    return total <= MAX_LLM_TOKENS ||
           fail(error, ERROR_INVALID,
                "depth, prompt and generate come to %d tokens, over the limit of %d", total,
                MAX_LLM_TOKENS);
}

static json_t *write_llm(const Field *field, const void *source)
{
    (void)field;
    return ((const LlmOptions *)source)->generate ? fields_write(FIELDS, source) : NULL;
}

static json_t *llm_schema(const Field *field)
{
    (void)field;
    return fields_schema(FIELDS);
}

const FieldType field_llm = {read_llm, write_llm, llm_schema};

bool job_is_llm(const Job *job)
{
    return job->llm.generate > 0;
}

bool job_settle_llm(Job *job, Error *error)
{
    static const char *const MEANINGLESS[] = {"input", "inputs", "weights",    "tensors",
                                              "image", "labels", "preprocess", "accuracy"};
    for (size_t i = 0; i < COUNT_OF(MEANINGLESS); i++) {
        if (member_given(job->body, MEANINGLESS[i])) {
            error_set(error, ERROR_INVALID, "",
                      "a language model takes no %s; llm says what it reads and writes",
                      MEANINGLESS[i]);
            return fail_under(error, "/%s", MEANINGLESS[i]);
        }
    }
    if (job->batch > 1)
        return fail_at(error, ERROR_INVALID, "/batch",
                       "a language model runs one sequence at a time; leave batch out");
    if (!job_is_llm(job))
        fields_set_defaults(FIELDS, &job->llm);
    return true;
}

bool job_read_llm(Job *job, Error *error)
{
    if (!job_is_upload(job))
        return !job_is_llm(job) ||
               fail_at(error, ERROR_INVALID, "/llm", "llm is for an uploaded GGUF model");
    bool is_named_gguf = strcasecmp(strrchr(job->model, '.') ?: "", ".gguf") == 0;
    return !(is_named_gguf || job_is_llm(job)) || job_settle_llm(job, error);
}
