#include "formats/job/user_kernel.h"

#include <ctype.h>
#include <string.h>

#include "base/text_file.h"
#include "formats/job/kernel_sweep.h"
#include "formats/job/request.h"

#define MAX_NAME_BYTES 90

typedef struct {
    const char *source, *file, *name;
    json_t *global, *local, *options;
} KernelFields;

static json_t *global_schema(const Field *field)
{
    (void)field;
    return json_pack("{s:[s,s,s]}", "type", "array", "integer", "string");
}

static json_t *options_schema(const Field *field)
{
    (void)field;
    return json_pack("{s:[s,s,s]}", "type", "object", "array", "string");
}

#define AT(member) offsetof(KernelFields, member)

static const Field KERNEL_FIELDS[] = {
    {"source", &field_string, AT(source), "OpenCL C. Give either source or file."},
    {"file", &field_string, AT(file), "An uploaded file of OpenCL C."},
    {"name", &field_string, AT(name), "The kernel to run, if the source has several."},
    {"global", JSON_WITH_SCHEMA(global_schema), AT(global),
     "One to three sizes, each a number or text such as \"1024/TILE\". The default is one "
     "work-item for each element of the output."},
    {"local", JSON_WITH_SCHEMA(global_schema), AT(local),
     "A work-group's sizes, or a list of work-groups to sweep. The default is the driver's."},
    {"options", JSON_WITH_SCHEMA(options_schema), AT(options),
     "The compiler's options: text, a list of texts to sweep, or {\"NAME\": [values]} to sweep "
     "every combination of -DNAME=value."},
    {NULL},
};

json_t *user_kernel_schema(const Field *field)
{
    (void)field;
    return fields_schema(KERNEL_FIELDS);
}

/* Of the field that gives either side a kernel, or NULL. */
static const char *kernel_pointer(const Job *job)
{
    if (job->kernel)
        return "/kernel";
    return member_given(job->versus, "kernel") ? "/versus/kernel" : NULL;
}

bool user_kernel_check_allowed(const Job *job, bool allowed, Error *error)
{
    return allowed || !kernel_pointer(job) ||
           fail_at(error, ERROR_INVALID, kernel_pointer(job),
                   "a job's own kernel is arbitrary code, so it needs allow_custom_kernels = true "
                   "in the daemon's config");
}

bool user_kernel_check_device(const Job *job, const char *device, Error *error)
{
    return !kernel_pointer(job) || strncasecmp(device, "cl", 2) == 0 ||
           fail_at(error, ERROR_INVALID, "/device",
                   "a job's own kernel needs an OpenCL device, and %s is not one", device);
}

/* Not every driver's preprocessor takes a carriage return after a backslash. */
static void end_lines_with_lf(char *text)
{
    char *to = text;
    for (const char *from = text; *from; from++)
        if (*from != '\r' || from[1] != '\n')
            *to++ = (char)(*from == '\r' ? '\n' : *from);
    *to = '\0';
}

static bool load_source(const KernelFields *fields, const json_t *files, char **ret, Error *error)
{
    if (fields->file)
        return text_file_read(json_get_string(json_object_get(files, fields->file), "path"),
                              MAX_KERNEL_SOURCE_BYTES, ret, error);
    size_t size = strlen(fields->source);
    return size <= MAX_KERNEL_SOURCE_BYTES ? text_to_string(fields->source, size, ret, error)
                                           : fail(error, ERROR_TOO_LARGE, "too large");
}

static bool read_source(const KernelFields *fields, const json_t *files, char **ret, Error *error)
{
    if (!fields->source == !fields->file)
        return fail(error, ERROR_INVALID, "give exactly one of source and file");
    const char *pointer = fields->file ? "/file" : "/source";
    if (!load_source(fields, files, ret, error))
        return error->kind == ERROR_TOO_LARGE
                   ? fail_at(error, ERROR_TOO_LARGE, pointer,
                             "the source is over the limit of %u bytes", MAX_KERNEL_SOURCE_BYTES)
                   : fail_instead_at(error, pointer);
    end_lines_with_lf(*ret);
    return (*ret)[strspn(*ret, " \t\n")] ||
           fail_at(error, ERROR_INVALID, pointer, "the source is empty");
}

static char *argument_macros(const Graph *graph)
{
    Buffer macros = {0};
    int tensors[MAX_KERNEL_ARGUMENTS];
    int count = user_kernel_arguments(graph, tensors);
    for (int i = 0; i < count; i++) {
        const Tensor *tensor = &graph->tensors[tensors[i]];
        CLEANUP(free) char *name = must_strdup(user_kernel_argument_name(tensor));
        for (char *letter = name; *letter; letter++)
            *letter = (char)toupper((unsigned char)*letter);
        Shape shape = shape_in_layout(&tensor->shape, tensor_layout(graph, tensor));
        buffer_format(&macros, "%s-DNN_%s_COUNT=%lld", i ? " " : "", name,
                      (long long)shape_elements(&shape));
        for (int axis = 0; axis < shape.rank; axis++)
            buffer_format(&macros, " -DNN_%s_%d=%d", name, axis, shape.dims[axis]);
        if (dtype_is_quantized(tensor->dtype))
            buffer_format(&macros, " -DNN_%s_SCALE=%af -DNN_%s_ZERO_POINT=%d", name,
                          (double)tensor->quant.scale, name, tensor->quant.zero_point);
    }
    return buffer_take(&macros);
}

static bool read_kernel(const Job *job, const json_t *files, const Graph *graph, UserKernel *ret,
                        Error *error)
{
    KernelFields fields = {0};
    if (!fields_read(KERNEL_FIELDS, job->kernel, &fields, error) ||
        !read_source(&fields, files, &ret->source, error))
        return false;
    if (fields.name && (strlen(fields.name) > MAX_NAME_BYTES || !is_identifier(fields.name)))
        return fail_at(error, ERROR_INVALID, "/name",
                       "the name must be a function's, of at most %d characters", MAX_NAME_BYTES);
    ret->name = fields.name;
    ret->macros = argument_macros(graph);
    CLEANUP(json_decref) json_t *each_output = json_string("NN_OUTPUT_COUNT");
    return kernel_sweep_expand(fields.options, fields.global ?: each_output, fields.local, ret,
                               error);
}

bool user_kernel_read(const Job *job, const json_t *files, const Graph *graph, UserKernel *ret,
                      Error *error)
{
    *ret = (UserKernel){0};
    if (read_kernel(job, files, graph, ret, error))
        return true;
    error_prefix(error, "kernel");
    return fail_under(error, "/kernel");
}

void user_kernel_done(UserKernel *kernel)
{
    for (int i = 0; i < kernel->candidate_count; i++)
        free(kernel->candidates[i].options);
    free(kernel->candidates);
    free(kernel->source);
    free(kernel->macros);
    *kernel = (UserKernel){0};
}
