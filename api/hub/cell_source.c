#include "api/hub/cell_source.h"

#include <math.h>
#include <string.h>

#include "base/buffer.h"
#include "base/json_print.h"
#include "base/text.h"

/* By how much a board must be slower than its twins, beyond its own interval. A device that runs on
 * the CPU shares it with every other program. */
#define MARGIN_ON_GPU 1.10
#define MARGIN_ON_CPU 1.30

#define MAX_SHOWN_BYTES 1000 /* of each member of the request */

static bool has_word(const json_t *object, const char *key, const char *words)
{
    const char *value = json_get_string(object, key);
    return *value && text_has_word(words, value);
}

/* The driver is no part of it: a board that a new driver slows down should stand out. */
static char *name_hardware(const json_t *environment, bool on_gpu)
{
    const char *parts[] = {json_get_string(environment, "device"),
                           json_get_string(environment, "board"),
                           on_gpu ? "" : json_get_string(environment, "cpu")};
    Buffer name = {0};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (*parts[i])
            buffer_format(&name, "%s%s", name.size ? ", " : "", parts[i]);
    return name.bytes;
}

/* For a worker that does not say which outputs are exact: whether it ran an 8-bit job in which no
 * layer but dequantize gave floats. */
static bool seems_exact(const json_t *definition, const json_t *result)
{
    const char *codes = "qasymm8 qasymm8_signed";
    bool is_8_bit = has_word(definition, "dtype", codes);
    size_t index;
    json_t *each;
    json_array_foreach (json_object_get(result, "outputs"), index, each)
        is_8_bit |= has_word(each, "dtype", codes);
    json_array_foreach (json_object_get(result, "layers"), index, each)
        is_8_bit &=
            !has_word(each, "dtype", "f32 f16") || has_word(each, "op", "input output dequantize");
    return is_8_bit && !has_word(definition, "dtype", "f32 f16");
}

/* Of the integer outputs that must be the same on every board. */
static bool find_checksum(const json_t *definition, const json_t *result, Digest *ret)
{
    bool by_default = seems_exact(definition, result);
    CLEANUP(buffer_done) Buffer hashes = {0};
    size_t index;
    json_t *output;
    json_array_foreach (json_object_get(result, "outputs"), index, output) {
        const json_t *exact = json_object_get(output, "exact");
        if (!has_word(output, "dtype", "f32 f16") && (exact ? json_is_true(exact) : by_default))
            buffer_add_text(&hashes, json_get_string(output, "canonical_sha256"));
    }
    if (!hashes.size)
        return false;
    if (hashes.size == sizeof ret->hex - 1)
        memcpy(ret->hex, hashes.bytes, sizeof ret->hex);
    else
        *ret = digest_of(hashes.bytes, hashes.size);
    return true;
}

static json_t *pick(const json_t *object, const char *keys)
{
    json_t *picked = json_object();
    CLEANUP(free) char *copy = must_strdup(keys);
    for (char *rest = copy, *key; (key = strsep(&rest, " "));) {
        json_t *value = json_object_get(object, key);
        if (value && json_dumpb(value, NULL, 0, JSON_COMPACT | JSON_ENCODE_ANY) <= MAX_SHOWN_BYTES)
            json_object_set(picked, key, value);
    }
    return picked;
}

static void describe_workload(const json_t *request, const json_t *definition, CellSource *source)
{
    CLEANUP(json_decref) json_t *settings = pick(request, "tune variant");
    json_object_update_new(settings, pick(definition, "conv_method"));
    /* Jobs from before this field share their cells with those that leave it alone. */
    if (strcmp(json_get_string(request, "storage"), "auto") != 0)
        json_object_update_new(settings, pick(request, "storage"));
    json_object_set_new(settings, "measure",
                        pick(json_object_get(request, "measure"), "transfers duration_s"));
    CLEANUP(json_decref)
    json_t *shown = pick(definition, "op model input inputs batch params dtype layout seed");
    json_object_update(shown, settings);
    source->cell.settings = source->settings = json_print(settings);
    source->cell.request = source->request = json_print(shown);
    source->cell.name = json_string_value(json_object_get(definition, "op"))
                            ?: json_string_value(json_object_get(definition, "model")) ?: "graph";
}

static void describe_time(const json_t *timing, bool on_gpu, Cell *cell)
{
    const json_t *wall = json_object_get(timing, "wall_ms");
    double median = json_get_number(wall, "median", NAN);
    double low = json_number_value(json_array_get(json_object_get(wall, "ci95"), 0));
    if (!(median > 0))
        return;
    cell->median_ms = median;
    cell->bar_ms =
        (low > 0 ? fmin(low, median) : median) / (on_gpu ? MARGIN_ON_GPU : MARGIN_ON_CPU);
}

bool cell_from_job(const json_t *job, CellSource *ret)
{
    const json_t *request = json_object_get(job, "request"),
                 *result = json_object_get(job, "result");
    const json_t *native = json_object_get(job, "native");
    const json_t *definition = json_is_object(native) ? native : request;
    /* An A/B job's time depends on its other side. */
    if (!*json_get_string(job, "workload") || json_is_object(json_object_get(request, "versus")))
        return false;

    const json_t *environment = json_object_get(result, "environment");
    const json_t *verify = json_object_get(result, "verify");
    bool on_gpu = has_word(environment, "device_type", "gpu");
    bool is_done = has_word(job, "state", "done"), is_wrong = has_word(verify, "status", "failed");
    ret->hardware = name_hardware(environment, on_gpu);
    ret->cell = (Cell){
        .board = json_get_string(job, "board"),
        .device = json_get_string(job, "device"),
        .hardware = ret->hardware,
        .driver = json_string_value(json_object_get(environment, "driver")),
        .workload = json_get_string(job, "workload"),
        .seq = json_integer_value(json_object_get(job, "seq")),
        .median_ms = NAN,
        .bar_ms = NAN,
        .verified = is_done && has_word(verify, "status", "passed"),
        .wrong = is_wrong,
        .failed = !is_done && !is_wrong,
    };
    describe_workload(request, definition, ret);
    if (is_done && !is_wrong)
        describe_time(json_object_get(result, "timing"), on_gpu, &ret->cell);
    if (!ret->cell.failed && find_checksum(definition, result, &ret->checksum))
        ret->cell.checksum = ret->checksum.hex;
    return true;
}
