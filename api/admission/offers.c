#include "api/admission/offers.h"

#include <string.h>

#include "base/text.h"
#include "formats/job/job.h"
#include "kernels/families/examples.h"
#include "kernels/tuner/named.h"
#include "kernels/tuner/placement.h"

/* Far more than any example needs. */
#define SPARE_BYTES (64u << 20)

static bool uses_an_image(const Variant *variant, const Recipe *recipe)
{
    bool any = variant->knobs.image;
    for (int i = 0; i < recipe->launch_count; i++)
        for (int j = 0; j < recipe->launches[i].argument_count; j++)
            any |= is_image(recipe->launches[i].arguments[j].image);
    return any;
}

/* NULL if the variant would not run in the job's type and storage. */
static json_t *describe(const Job *job, const Site *site, const Variant *variant)
{
    Recipe recipe = variant_recipe(variant, site);
    json_t *offer = NULL;
    if (site->input->dtype == job->dtype &&
        uses_an_image(variant, &recipe) == (job->storage == STORAGE_IMAGE))
        offer = json_pack("{s:s,s:s,s:s?,s:s,s:s}", "family", variant->family->name, "dtype",
                          dtype_name(job->dtype), "arithmetic", recipe.arithmetic, "storage",
                          choice_name(STORAGE_CHOICES, job->storage), "variant",
                          variant_name(variant).text);
    recipe_done(&recipe);
    return offer;
}

static json_t *plan_offer(const Traits *device, const Job *job, const Graph *graph)
{
    PlanOptions options = {.tune = job->tune, .storage = job->storage, .variant = job->variant};
    Program program = program_lower(graph);
    StepChoice *choices = NULL;
    Cut cut = {0};
    Error reason;
    json_t *offer = NULL;
    bool planned =
        job->storage == STORAGE_IMAGE
            ? choices_in_images(device, &program, &options, SPARE_BYTES, &choices, &reason)
            : choices_for(device, &program, &options, SPARE_BYTES, &choices, &reason);
    if (planned && cut_as_named(&program, choices, &options, &cut, &reason))
        offer = cut.count ? describe(job, &cut.chains->site, &cut.chains->variant)
                          : describe(job, &choices->site, chosen_variant(choices));
    cut_done(&cut);
    choices_free(choices, program.step_count);
    program_done(&program);
    return offer;
}

static json_t *try_job(const Traits *device, json_t *body)
{
    CLEANUP(job_free) Job *job = NULL;
    CLEANUP(graph_free) Graph *graph = NULL;
    Error reason;
    if (!job_parse(body, &job, &reason) ||
        strcmp(dtype_name(job->dtype), json_get_string(body, "dtype")) != 0 ||
        !job_build(job, NULL, BUILD_DATA, NULL, &graph, &reason))
        return NULL;
    json_t *offer = plan_offer(device, job, graph);
    if (offer)
        json_object_set(offer, "job", body);
    return offer;
}

/* Takes over `settings`, the fields to add to the example's jobs. */
static void add_offer(const Traits *device, const FamilyExample *example, json_t *settings,
                      json_t *offers)
{
    CLEANUP(free) char *text = must_format("[%s]", example->jobs);
    CLEANUP(json_decref) json_t *bodies = json_loads(text, 0, NULL);
    json_t *offer = NULL;
    for (size_t i = 0; i < json_array_size(bodies) && !offer; i++) {
        json_object_update(json_array_get(bodies, i), settings);
        offer = try_job(device, json_array_get(bodies, i));
    }
    json_decref(settings);
    if (!offer)
        return;
    json_object_set_new(offer, "common", json_boolean(example->use == USE_COMMON));
    json_array_append_new(offers, offer);
}

/* 8 bits take the device's best dot product. Floats may have two choices beside plain arithmetic:
 * half precision (the knob f), and dot products on an input that is rounded first (q). */
static void add_family(const Traits *device, const FamilyExample *example, StorageKind storage,
                       json_t *offers)
{
    for (DType dtype = DTYPE_F32; dtype <= DTYPE_BOOL; dtype++) {
        bool may_be_half = dtype == DTYPE_F16 && device->half_arithmetic;
        bool may_round = dtype_is_float(dtype) && device->dot != DOT_MULTIPLY;
        const char *plain = may_round ? "/f0q0" : may_be_half ? "/f0" : "";
        const char *choices[] = {plain, may_be_half ? "/f1" : NULL, may_round ? "/q1" : NULL};
        for (size_t i = 0; i < COUNT_OF(choices); i++)
            if (choices[i])
                add_offer(device, example,
                          json_pack("{s:s,s:s+,s:s}", "dtype", dtype_name(dtype), "variant",
                                    example->family->name, choices[i], "storage",
                                    choice_name(STORAGE_CHOICES, storage)),
                          offers);
    }
}

json_t *offers_of(const json_t *device)
{
    json_t *families = json_array(), *offers = json_array();
    for (const FamilyExample *const *each = FAMILY_EXAMPLES; *each; each++)
        json_array_append_new(families, json_string((*each)->family->name));

    Traits traits = traits_from(device);
    bool has_kernels = text_has_word("gpu cpu", json_get_string(device, "type"));
    StorageKind last = has_images(&traits) ? STORAGE_IMAGE : STORAGE_BUFFER;
    for (FamilyUse use = USE_COMMON; use <= USE_RARE && has_kernels; use++)
        for (StorageKind storage = STORAGE_BUFFER; storage <= last; storage++)
            for (const FamilyExample *const *each = FAMILY_EXAMPLES; *each; each++)
                if ((*each)->use == use)
                    add_family(&traits, *each, storage, offers);
    return json_pack("{s:o,s:o}", "families", families, "kernels", offers);
}
