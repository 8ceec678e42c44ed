/* Gives tensors the data that a job's `tensors` names, and reads its expected output. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "formats/codecs/npy.h"
#include "formats/job/build/build.h"
#include "ops/data/synthesize.h"

#define DEFAULT_FLOAT_TOLERANCE 0.001

static bool check_storable(DType dtype, const json_t *value, Error *error)
{
    double number = json_number_value(value);
    if (dtype_is_float(dtype)) {
        /* The smallest magnitudes that round to infinity. */
        double overflow = dtype == DTYPE_F16 ? 65520 : 0x1.ffffffp127;
        return fabs(number) < overflow ||
               fail(error, ERROR_INVALID, "%g is too large for %s", number, dtype_name(dtype));
    }
    int64_t high = dtype == DTYPE_I64 ? INT64_C(1) << 53 : INT32_MAX, low = -high - 1, ignored;
    if (dtype_is_quantized(dtype))
        low = dtype_min_code(dtype), high = dtype_max_code(dtype);
    if (dtype == DTYPE_BOOL)
        low = 0, high = 1;
    return read_integer(value, low, high, &ignored, error) ||
           fail_within(error, "a stored %s value", dtype_name(dtype));
}

static bool check_all_storable(DType dtype, const json_t *list, Error *error)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!check_storable(dtype, json_array_get(list, i), error))
            return fail_under(error, "/%zu", i);
    return true;
}

static bool load_values(Tensor *tensor, Layout layout, const json_t *values, Error *error)
{
    int64_t count = shape_elements(&tensor->shape);
    if (json_array_size(values) != (uint64_t)count) {
        Shape shown = shape_in_layout(&tensor->shape, layout);
        return fail(error, ERROR_INVALID, "expected %" PRId64 " values for the shape %s, got %zu",
                    count, shape_text(&shown).text, json_array_size(values));
    }
    if (!check_all_storable(tensor->dtype, values, error))
        return false;
    CLEANUP(free) void *stored = checked_alloc(tensor_bytes(tensor), error);
    if (!stored || !tensor_allocate(tensor, error))
        return false;
    for (int64_t i = 0; i < count; i++)
        element_set(tensor->dtype, stored, i, json_number_value(json_array_get(values, (size_t)i)));
    tensor_from_layout(tensor, layout, stored, tensor->data);
    return true;
}

static bool load_fill(const Build *build, Tensor *tensor, const json_t *value, Error *error)
{
    if (!check_storable(tensor->dtype, value, error))
        return false;
    if (build->depth == BUILD_SHAPES)
        return true;
    if (!tensor_allocate(tensor, error))
        return false;
    element_set(tensor->dtype, tensor->data, 0, json_number_value(value));
    size_t size = (size_t)tensor_bytes(tensor);
    for (size_t filled = dtype_size(tensor->dtype); filled < size;
         filled += MIN(filled, size - filled))
        memcpy((char *)tensor->data + filled, tensor->data, MIN(filled, size - filled));
    return true;
}

static bool load_range(const Build *build, Tensor *tensor, const json_t *range, Error *error)
{
    if (!check_all_storable(tensor->dtype, range, error))
        return false;
    return build->depth == BUILD_SHAPES ||
           tensor_generate_range(tensor, (uint64_t)build->job->seed,
                                 json_number_value(json_array_get(range, 0)),
                                 json_number_value(json_array_get(range, 1)), error);
}

static bool load_bytes(const Job *job, Tensor *tensor, Layout layout, const MappedFile *file,
                       Error *error)
{
    /* One raw file serves the f32 and f16 runs of a job, and its size tells which it holds. */
    Tensor other = {.name = tensor->name,
                    .dtype = tensor->dtype == DTYPE_F32 ? DTYPE_F16 : DTYPE_F32,
                    .shape = tensor->shape};
    if (job->dtype != DTYPE_F16 || !dtype_is_float(tensor->dtype) ||
        file->size != tensor_bytes(&other) || npy_has_magic(file->bytes, file->size) ||
        npz_has_magic(file->bytes, file->size))
        return tensor_fill_from_bytes(tensor, layout, file->bytes, file->size, error);

    NpyArray raw = {.kind = 'f',
                    .item_size = (int)dtype_size(other.dtype),
                    .shape = shape_in_layout(&tensor->shape, layout),
                    .data = file->bytes};
    return tensor_fill_from_npy(tensor, layout, &raw, error);
}

static bool load_data(const Build *build, const Graph *graph, Tensor *tensor,
                      const TensorSpec *spec, Error *error)
{
    Layout layout = job_tensor_layout(build->job, graph, tensor);
    tensor_drop_data(tensor);
    if (spec->values)
        return load_values(tensor, layout, spec->values, error) || fail_under(error, "/values");
    if (spec->fill)
        return load_fill(build, tensor, spec->fill, error) || fail_under(error, "/fill");
    if (spec->range)
        return load_range(build, tensor, spec->range, error) || fail_under(error, "/range");
    CLEANUP_MAPPED MappedFile file = {0};
    if (mapped_file_open(build->files, spec->file, &file, error) &&
        load_bytes(build->job, tensor, layout, &file, error))
        return true;
    return fail_in_file(spec->file, "/file", error);
}

static bool check_spec_fits(const Build *build, const Graph *graph, int index,
                            const TensorSpec *spec, Error *error)
{
    const Tensor *tensor = &graph->tensors[index];
    const char *source = tensor_spec_source(spec);
    bool is_expectation =
        graph->output_count && index == graph->outputs[0] && (spec->values || spec->file);
    if (source && tensor->kind == TENSOR_COMPUTED && !is_expectation) {
        error_set(error, ERROR_INVALID, "",
                  "it is computed; only the first output takes data, as the values or file that it "
                  "must match");
        return fail_under(error, "/%s", source);
    }
    if (spec->tolerance >= 0 && !is_expectation)
        return fail_at(error, ERROR_INVALID, "/tolerance",
                       "a tolerance goes with the first output's expected values or file");
    if (build->job->converted && dtype_is_quantized(build->job->dtype) &&
        (spec->scale || spec->zero_point != NO_ZERO_POINT))
        return fail_at(error, ERROR_INVALID, spec->scale ? "/scale" : "/zero_point",
                       "float weights are converted to 8 bits with calibrated scales, so this "
                       "job's tensors are given as floats");
    return true;
}

bool apply_tensor_spec(const Build *build, Graph *graph, int index, const TensorSpec *spec,
                       Error *error)
{
    Tensor *tensor = &graph->tensors[index];
    bool has_data = tensor_spec_source(spec) && tensor->kind != TENSOR_COMPUTED;
    if (check_spec_fits(build, graph, index, spec, error) &&
        apply_quantization(graph, index, spec, error) &&
        (!has_data || load_data(build, graph, tensor, spec, error)))
        return true;
    return fail_within(error, "tensor \"%s\"", tensor->name);
}

static bool fail_unknown_tensor(const Graph *graph, const char *name, Error *error)
{
    static const char *const ALIASES[] = {"input", "input2", "weights", "bias", "output"};
    CLEANUP(free) const char **names = NULL;
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(ALIASES); i++)
        if (job_find_tensor(graph, ALIASES[i]) != NO_TENSOR)
            *APPEND(names, count) = ALIASES[i];
    for (int i = 0; i < graph->tensor_count; i++)
        *APPEND(names, count) = graph->tensors[i].name;
    return fail(error, ERROR_INVALID, "this job has no tensor \"%.200s\"; did you mean \"%s\"?",
                name, nearest_name(name, names, count));
}

/* The batch size is left out of the comparison, as `batch` may have replaced it. */
static bool check_shape(const Build *build, const Graph *graph, const Tensor *tensor, Shape given,
                        Error *error)
{
    Shape actual = shape_in_layout(&tensor->shape, job_tensor_layout(build->job, graph, tensor));
    if (build->job->batch && tensor->role == ROLE_ACTIVATION)
        given.dims[0] = actual.dims[0];
    if (!given.rank || shape_equal(&given, &actual))
        return true;
    return fail_at(error, ERROR_INVALID, "/shape", "the shape of \"%s\" is %s, not %s",
                   tensor->name, shape_text(&actual).text, shape_text(&given).text);
}

/* A model's empty input is no tensor of its graph, but a job may give it its data all the same. */
static bool gives_no_elements(const Build *build, const json_t *object)
{
    TensorSpec spec = tensor_spec_of(object);
    CLEANUP_MAPPED MappedFile file = {0};
    Error error;
    if (!job_is_upload(build->job) || !spec.file)
        return job_is_upload(build->job) && spec.values && !json_array_size(spec.values);
    if (!mapped_file_open(build->files, spec.file, &file, &error))
        return error.kind == ERROR_INVALID; /* an empty file */
    return npy_is_empty(file.bytes, file.size);
}

static bool apply_named(const Build *build, Graph *graph, const char *name, const json_t *object,
                        bool computed, Error *error)
{
    int index = job_find_tensor(graph, name);
    if (index == NO_TENSOR)
        return gives_no_elements(build, object) || fail_unknown_tensor(graph, name, error);
    const Tensor *tensor = &graph->tensors[index];
    if ((tensor->kind == TENSOR_COMPUTED) != computed)
        return true;
    if (strcmp(name, tensor->name) != 0 && member_given(build->job->tensors, tensor->name))
        return fail(error, ERROR_INVALID, "\"%s\" and \"%s\" are the same tensor", name,
                    tensor->name);
    TensorSpec spec = tensor_spec_of(object);
    return check_shape(build, graph, tensor, spec.shape, error) &&
           apply_tensor_spec(build, graph, index, &spec, error);
}

bool apply_tensors(const Build *build, Graph *graph, Error *error)
{
    /* Inputs go first, since some layers take their quantization from them. */
    for (int computed = 0; computed <= 1; computed++) {
        const char *name;
        json_t *object;
        json_object_foreach (build->job->tensors, name, object) {
            if (!apply_named(build, graph, name, object, computed, error)) {
                error_nest_key(error, name);
                return fail_under(error, "/tensors");
            }
        }
    }
    return true;
}

/* The expected output of a converted model is the float model's. */
static bool convert_expectation(const Tensor *output, Tensor *expected, double *tolerance,
                                Error *error)
{
    void *data = checked_alloc(tensor_bytes(output), error);
    if (!data)
        return false;
    bool quantized = dtype_is_quantized(output->dtype) && output->quant.scale > 0;
    Quant quant = quantized ? output->quant : (Quant){1, 0};
    for (int64_t i = 0; i < shape_elements(&output->shape); i++)
        element_set(output->dtype, data, i,
                    element_get(DTYPE_F32, expected->data, i) / quant.scale + quant.zero_point);
    tensor_drop_data(expected);
    expected->data = data;
    *tolerance /= quant.scale;
    return true;
}

bool job_expected_output(const Job *job, const json_t *files, const Graph *graph, void **ret_data,
                         double *ret_tolerance, Error *error)
{
    job = job->native ? job->native : job;
    const Tensor *output = &graph->tensors[graph->outputs[0]];
    bool by_alias = member_given(job->tensors, "output") &&
                    job_find_tensor(graph, "output") == graph->outputs[0];
    const char *name = by_alias ? "output" : output->name;
    TensorSpec spec = tensor_spec_of(json_object_get(job->tensors, name));
    *ret_data = NULL;
    *ret_tolerance = 0;
    if (!spec.values && !spec.file)
        return true;

    bool as_floats = job->converted && output->dtype == job->dtype;
    Tensor expected = {.name = output->name,
                       .role = output->role,
                       .dtype = as_floats ? DTYPE_F32 : output->dtype,
                       .shape = output->shape};
    double tolerance = spec.tolerance;
    if (tolerance < 0)
        tolerance = dtype_is_float(expected.dtype) ? DEFAULT_FLOAT_TOLERANCE : 0;
    Build build = {.job = (Job *)job, .files = files, .depth = BUILD_DATA};
    if (!load_data(&build, graph, &expected, &spec, error) ||
        (as_floats && !convert_expectation(output, &expected, &tolerance, error))) {
        tensor_drop_data(&expected);
        error_prefix(error, "the expected output");
        error_nest_key(error, name);
        return fail_under(error, "/tensors");
    }
    *ret_data = expected.data;
    *ret_tolerance = tolerance;
    return true;
}
