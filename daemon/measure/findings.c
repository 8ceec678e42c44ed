#include "daemon/measure/findings.h"

#include <math.h>
#include <string.h>

#define SMALL_LAYER_MS 0.02
#define LOW_EFFICIENCY 0.1
#define MAX_BLOCK_DEPTH 8

/* Findings about layers need at least this many that run. With fewer, some layer or kind of layer
 * is bound to have a large share. */
#define MIN_LAYERS 4

static double time_of(const json_t *layer)
{
    return json_get_number(layer, "time_ms", 0);
}

static bool is_small(const json_t *layer)
{
    return time_of(layer) < SMALL_LAYER_MS;
}

static bool has_no_products(const json_t *layer)
{
    return !(json_get_number(layer, "gflops", 0) > 0);
}

static bool is_memory_bound(const json_t *layer)
{
    return strcmp(json_get_string(layer, "bound"), "memory") == 0 &&
           json_get_number(layer, "efficiency", 0) >= 0.5;
}

static bool is_far_from_peak(const json_t *layer)
{
    return !is_small(layer) && json_get_number(layer, "efficiency", NAN) < LOW_EFFICIENCY;
}

/* Kinds of layer, each reported if its layers take at least `least_share` of the time. */
static const struct {
    const char *code;
    bool (*holds)(const json_t *layer);
    double least_share;
    const char *description;
} KINDS[] = {
    {"small_layers", is_small, 0.1,
     "of under 20 µs each. More data at a time would give each launch more to do"},
    {"no_products", has_no_products, 0.2,
     "with no multiply-accumulates, such as copies, activations and norms"},
    {"memory_bound", is_memory_bound, 0.3,
     "near the memory's peak bandwidth. A smaller type would move fewer bytes"},
    {"far_from_peak", is_far_from_peak, 0.3, "at under 10% of what the device's peaks allow"},
};

/* Takes over `rest`, which continues a sentence that starts with the share. */
static void add_finding(json_t *findings, const char *code, double share, char *rest)
{
    CLEANUP(free) char *detail = must_format("%.0f%% of the %s.", 100 * share, rest);
    free(rest);
    size_t at = 0;
    while (json_get_number(json_array_get(findings, at), "share", NAN) >= share)
        at++;
    json_array_insert_new(
        findings, at,
        json_pack("{s:s, s:f, s:o}", "code", code, "share", share, "detail", json_text(detail)));
}

static void find_in_layers(const json_t *running, double total_ms, json_t *findings)
{
    size_t index;
    json_t *layer, *slowest = NULL;
    for (size_t kind = 0; kind < COUNT_OF(KINDS); kind++) {
        double ms = 0;
        size_t count = 0;
        json_array_foreach (running, index, layer) {
            ms += KINDS[kind].holds(layer) ? time_of(layer) : 0;
            count += KINDS[kind].holds(layer);
        }
        if (ms >= KINDS[kind].least_share * total_ms)
            add_finding(findings, KINDS[kind].code, ms / total_ms,
                        must_format("time is in %zu layer%s %s", count, count == 1 ? "" : "s",
                                    KINDS[kind].description));
    }
    json_array_foreach (running, index, layer)
        if (time_of(layer) > time_of(slowest))
            slowest = layer;
    /* One layer is reported if it takes at least a fifth of the time, and twice the mean
     * layer's. */
    if (time_of(slowest) >= MAX(0.2, 2.0 / (double)json_array_size(running)) * total_ms)
        add_finding(findings, "one_layer", time_of(slowest) / total_ms,
                    must_format("time is in one layer, %.100s (%s)",
                                json_get_string(slowest, "name"), json_get_string(slowest, "op")));
}

void add_findings(json_t *result)
{
    json_t *profile = json_object_get(result, "profile"), *findings = json_array(), *layer;
    json_object_set_new(profile, "findings", findings);
    double total_ms = json_get_number(profile, "total_ms", 0);
    if (!(total_ms > 0))
        return;
    CLEANUP(json_decref) json_t *running = json_array();
    size_t index;
    json_array_foreach (json_object_get(result, "layers"), index, layer)
        if (time_of(layer) > 0)
            json_array_append(running, layer);
    if (json_array_size(running) >= MIN_LAYERS)
        find_in_layers(running, total_ms, findings);

    double idle = json_get_number(profile, "gaps_ms", 0) / total_ms;
    if (idle >= 0.15)
        add_finding(findings, "gaps", idle,
                    must_strdup("time passes between layers, while the device waits for the next"));

    /* Wall and device times come from different runs, so noise alone can separate their medians.
     * Their intervals must not overlap either. */
    const json_t *wall = json_at(result, "timing/wall_ms"),
                 *device = json_at(result, "timing/device_ms");
    const json_t *least_wall = json_at(wall, "ci95/0"), *most_device = json_at(device, "ci95/1");
    double off_device =
        1 - json_get_number(device, "median", NAN) / json_get_number(wall, "median", NAN);
    if (off_device >= 0.2 && most_device &&
        json_number_value(least_wall) > json_number_value(most_device))
        add_finding(findings, "off_device", off_device,
                    must_strdup("wall time goes to submitting a run and waiting for its end"));
}

/* The first `depth` slash-separated parts of a layer's name. Converters join the names of fused
 * layers with ';', and only the first name is used. */
static json_t *block_of(const json_t *layer, int depth)
{
    const char *name = json_get_string(layer, "name");
    name += strspn(name, "/");
    size_t length = strcspn(name, "/;");
    while (--depth > 0 && name[length] == '/')
        length += 1 + strcspn(name + length + 1, "/;");
    return json_stringn(name, length);
}

/* Sets each layer's block at this depth, and returns the number of layers in the largest. */
static size_t set_blocks(json_t *layers, int depth)
{
    CLEANUP(json_decref) json_t *sizes = json_object();
    size_t index, largest = 0;
    json_t *layer;
    json_array_foreach (layers, index, layer) {
        json_object_set_new(layer, "block", block_of(layer, depth));
        const char *block = json_get_string(layer, "block");
        size_t size = (size_t)json_get_number(sizes, block, 0) + 1;
        json_object_set_new(sizes, block, json_integer((json_int_t)size));
        largest = MAX(largest, size);
    }
    return largest;
}

void add_blocks(json_t *layers)
{
    for (int depth = 1; depth <= MAX_BLOCK_DEPTH; depth++)
        if (2 * set_blocks(layers, depth) <= json_array_size(layers))
            return;
}
