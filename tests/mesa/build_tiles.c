/* Builds the tiled variants of a 1x1 and a depthwise convolution, apart and chained, on device cl0,
 * naming each first, so that a compiler's own statistics can be told apart. Nothing is run. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "kernels/family.h"
#include "kernels/plan/placement.h"
#include "kernels/runtime/context.h"
#include "ops/job/job.h"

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
                    "{\"op\":\"conv2d\",\"params\":{\"filters\":32,\"kernel\":1}}]}}"},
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
    Recipe recipe = variant_recipe(variant, site);
    if (!program_is_built(device, &recipe.launches[0].program))
        fprintf(stderr, "%s %s\n", dtype_name(site->input->dtype), variant_name(variant).text);
    cl_kernel kernel;
    bool built = kernel_create(device, &recipe.launches[0].program, &kernel, error);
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
    Placement placement = placement_of(graph, true);
    Site site = site_of(&device->traits, graph, &placement, graph->node_count - 1);
    site.lead = graph->node_count - 1;
    Variants variants = variants_for(&site);
    bool built = true;
    for (int i = 0; i < variants.count && built; i++)
        if (variants.items[i].family == family)
            built = build_variant(device, &site, &variants.items[i], error);
    free(variants.items);
    placement_done(&placement);
    return built;
}

int main(void)
{
    CLEANUP(device_free) Device *device = NULL;
    Error error;
    bool built = device_open(&(DeviceOptions){.id = "cl0"}, &device, &error);
    if (built)
        fprintf(stderr, "%s, defaults first\n", json_get_string(device->description, "name"));
    const char *only = getenv("VARIANT_DTYPE"), *family = getenv("VARIANT_FAMILY");
    for (size_t i = 0; i < COUNT_OF(LAYERS); i++)
        for (DType dtype = DTYPE_F32; dtype <= DTYPE_QASYMM8 && built; dtype++)
            if ((!only || strcmp(only, dtype_name(dtype)) == 0) &&
                (!family || strcmp(family, LAYERS[i].family->name) == 0))
                built = build_layer(device, LAYERS[i].job, LAYERS[i].family, dtype, &error);
    if (!built)
        log_error("%s", error.detail);
    return !built;
}
