#include "formats/job/build/language_model.h"

#include "ops/data/generator.h"
#include "ops/import/gguf/decoder.h"

void job_read_tokens(const Job *job, int32_t vocabulary, int32_t first, int32_t count, int32_t *ret)
{
    const LlmOptions *llm = &job->llm;
    Stream stream = stream_named((uint64_t)job->seed, DECODER_PROMPT);
    for (int32_t i = 0; i < count; i++) {
        int32_t place = first + i - llm->depth;
        ret[i] = (int32_t)(llm->prompt.ids && place >= 0
                               ? json_integer_value(json_array_get(llm->prompt.ids, place))
                               : stream_below(stream, first + i, vocabulary));
    }
}

static bool check_ids(const Job *job, int32_t vocabulary, Error *error)
{
    size_t index;
    json_t *id;
    json_array_foreach (job->llm.prompt.ids, index, id) {
        if (json_integer_value(id) < vocabulary)
            continue;
        error_set(error, ERROR_INVALID, "", "the token %lld is past the model's vocabulary of %d",
                  (long long)json_integer_value(id), vocabulary);
        return fail_under(error, "/llm/prompt/%zu", index);
    }
    return true;
}

static bool fill_inputs(const Job *job, Graph *graph, Error *error)
{
    Tensor *prompt = &graph->tensors[graph_find_tensor(graph, DECODER_PROMPT)];
    Tensor *start = &graph->tensors[graph_find_tensor(graph, DECODER_START)];
    if (!tensor_allocate(prompt, error) || !tensor_allocate(start, error))
        return false;
    int32_t chunk = decoder_chunk(graph), first = job->llm.depth + job->llm.prompt.count - chunk;
    *(int32_t *)start->data = first;
    job_read_tokens(job, decoder_vocabulary(graph), first, chunk, prompt->data);
    return true;
}

bool build_language_model(const Build *build, MappedFile *file, Graph **ret, Error *error)
{
    Job *job = build->job;
    if (!job_settle_llm(job, error))
        return false;
    if (job->dtype != DTYPE_F32)
        return fail_at(error, ERROR_INVALID, "/dtype",
                       "a language model keeps its file's weights and computes in f32; leave "
                       "dtype out");
    DecoderOptions options = {job->llm.depth, job->llm.prompt.count, job->llm.generate,
                              .mapped = true, .shapes_only = build->depth == BUILD_SHAPES};
    CLEANUP(gguf_free) Gguf *contents = NULL;
    CLEANUP(graph_free) Graph *graph = NULL;
    if (!gguf_open(file->bytes, file->size, &contents, error) ||
        !decoder_build(contents, &options, &graph, error))
        return fail_in_file(job->model, "/model", error);
    if (!check_ids(job, decoder_vocabulary(graph), error) || !fill_inputs(job, graph, error))
        return false;
    mapped_file_release_pages(file);
    graph->mapping = (void *)TAKE(file->bytes);
    graph->mapping_size = file->size;
    *ret = TAKE(graph);
    return true;
}
