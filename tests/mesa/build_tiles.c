/* Builds the tiled variants of a 1x1 convolution, a depthwise one and a chain of both on device
 * cl0, naming each first, so that a compiler's own statistics can be told apart. Nothing is run.
 * VARIANT_FAMILY and VARIANT_DTYPE pick one of each, and VARIANTS_PER_FAMILY takes only each
 * family's first few. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "formats/job/job.h"
#include "kernels/recipe/family.h"
#include "kernels/runtime/context.h"

#define DEPTHWISE                                                                                  \
    "{\"op\":\"depthwise_conv2d\",\"input\":[1,56,56,128],\"params\":{\"kernel\":3,\"pad\":1}}"

static const struct {
    const Family *family;
    const char *job;
} LAYERS[] = {
    {&family_conv_direct, "{\"op\":\"conv2d\",\"input\":[1,28,28,256],"
                          "\"params\":{\"filters\":256,\"kernel\":1}}"},
    {&family_depthwise, DEPTHWISE},
    {&family_depthwise_dot, DEPTHWISE},
    {&family_chain, "{\"graph\":{\"inputs\":[{\"name\":\"x\",\"shape\":[1,28,28,32]}],\"layers\":["
                    "{\"op\":\"depthwise_conv2d\",\"params\":{\"kernel\":3,\"pad\":1}},"
                    "{\"op\":\"conv2d\",\"params\":{\"filters\":64,\"kernel\":1}}]}}"},
};

/* Mesa's shim cannot export a fence, and Rusticl then crashes; this stands in for libdrm's call. */
int drmSyncobjExportSyncFile(int device, uint32_t handle, int *ret_fence);
int drmSyncobjExportSyncFile(int device, uint32_t handle, int *ret_fence)
{
    (void)device, (void)handle;
    *ret_fence = open("/dev/null", O_RDONLY | O_CLOEXEC);
    return 0;
}

static bool build_variant(Device *device, const Site *site, const Variant *variant, Error *error)
{
    fprintf(stderr, "%s %s\n", dtype_name(site->input->dtype), variant_name(variant).text);
    Recipe recipe = variant_recipe(variant, site);
    cl_kernel kernel;
    bool built = kernel_create(device, &recipe.launches[0].source, &kernel, error);
    if (built)
        device->cl.ReleaseKernel(kernel);
    recipe_done(&recipe);
    return built;
}

static bool build_layer(Device *device, const char *text, const Family *family, DType dtype,
                        Error *error)
{
    CLEANUP(json_decref) json_t *body = json_loads(text, 0, NULL);
    json_object_set_new(body, "dtype", json_string(dtype_name(dtype)));
    CLEANUP(job_free) Job *job = NULL;
    CLEANUP(graph_free) Graph *graph = NULL;
    if (!job_parse(body, &job, error) || !job_build(job, NULL, BUILD_SHAPES, NULL, &graph, error))
        return false;
    Program program = program_lower(graph);
    Site site = site_of(&device->traits, &program, program.step_count - 1);
    site.lead = program.step_count - 1;
    Variants variants = variants_for(&site);
    bool built = true;
    const char *most = getenv("VARIANTS_PER_FAMILY");
    long left = most ? strtol(most, NULL, 10) : variants.count;
    for (int i = 0; i < variants.count && built; i++)
        if (variants.items[i].family == family && left-- > 0)
            built = build_variant(device, &site, &variants.items[i], error);
    free(variants.items);
    program_done(&program);
    return built;
}

static bool is_wanted(const char *filter, const char *name)
{
    const char *wanted = getenv(filter);
    return !wanted || strcmp(wanted, name) == 0;
}

int main(void)
{
    CLEANUP(device_free) Device *device = NULL;
    Error error;
    bool built = device_open(&(DeviceOptions){.id = "cl0"}, &device, &error);
    if (built)
        fprintf(stderr, "%s, defaults first\n", json_get_string(device->description, "name"));
    for (size_t i = 0; i < COUNT_OF(LAYERS); i++)
        for (DType dtype = DTYPE_F32; dtype <= DTYPE_QASYMM8 && built; dtype++)
            if (is_wanted("VARIANT_FAMILY", LAYERS[i].family->name) &&
                is_wanted("VARIANT_DTYPE", dtype_name(dtype)))
                built = build_layer(device, LAYERS[i].job, LAYERS[i].family, dtype, &error);
    if (!built)
        log_error("%s", error.detail);
    return !built;
}
