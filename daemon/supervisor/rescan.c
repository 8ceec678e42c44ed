#include "daemon/supervisor/rescan.h"

#include <glob.h>
#include <math.h>
#include <string.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "daemon/supervisor/workers.h"

/* The stamps include each file's status change time, and so its permissions. */
static void add_stamps(Buffer *stamps, const char *folder, const char *pattern)
{
    CLEANUP(free) char *path = must_format("%s%s", folder, pattern);
    glob_t matches;
    if (glob(path, GLOB_BRACE, NULL, &matches) == 0)
        for (size_t i = 0; i < matches.gl_pathc; i++)
            buffer_format(stamps, "%s %s\n", matches.gl_pathv[i],
                          file_stamp(matches.gl_pathv[i]).text);
    globfree(&matches);
}

/* Text that differs once a driver's files or a GPU's nodes have changed. */
static char *stamp_drivers(const Config *config)
{
    Buffer stamps = {0};
    add_stamps(&stamps, getenv("OCL_ICD_VENDORS") ?: "/etc/OpenCL/vendors", "/*.icd");
    add_stamps(&stamps, "/etc", "/ld.so.cache");
    add_stamps(&stamps, "/dev", "/{mali*,dri/renderD*,dma_heap/*,nvidia[0-9]*,kfd}");
    add_stamps(&stamps, config->sysfs_root, "/class/{misc/mali*,drm/renderD*}");

    CLEANUP(free)
    char *folders = must_format("/usr/lib:/usr/lib/*-linux-*:%s", getenv("LD_LIBRARY_PATH") ?: "");
    char *rest;
    for (char *each = strtok_r(folders, ":", &rest); each; each = strtok_r(NULL, ":", &rest))
        add_stamps(&stamps, each, "/lib*{[Mm]ali,OpenCL}*.so*");
    for (size_t i = 0; i < json_array_size(config->opencl_libraries); i++) {
        const char *library = json_string_value(json_array_get(config->opencl_libraries, i));
        buffer_format(&stamps, "%s\n", file_stamp(library).text);
    }
    return buffer_take(&stamps);
}

void rescan_open(Supervisor *supervisor)
{
    double interval_ms = 1000 * supervisor->config->device_scan_s;
    supervisor->rescan = (Rescan){.stamps = stamp_drivers(supervisor->config),
                                  .due_ms = monotonic_ms() + interval_ms,
                                  .retry_gap_ms = interval_ms};
}

void rescan_done(Supervisor *supervisor)
{
    listing_done(&supervisor->rescan.listing);
    free(TAKE(supervisor->rescan.stamps));
}

bool rescan_is_under_way(const Supervisor *supervisor)
{
    return supervisor->rescan.is_under_way;
}

static bool has_type(const json_t *device, const char *type)
{
    return strcmp(json_get_string(device, "type"), type) == 0;
}

static const char *fingerprint_of(const json_t *device)
{
    return json_get_string(device, "fingerprint");
}

static size_t count_twins(const json_t *devices, size_t end, const json_t *device)
{
    size_t twins = 0;
    for (size_t i = 0; i < end; i++)
        twins += strcmp(fingerprint_of(json_array_get(devices, i)), fingerprint_of(device)) == 0;
    return twins;
}

/* It takes the next free id, and the place that makes a GPU the default. */
static void add_device(Supervisor *supervisor, json_t *device)
{
    json_t *devices = json_object_get(supervisor->inventory, "devices");
    size_t reference = json_array_size(devices) - 1, place = 0;
    while (has_type(json_array_get(devices, reference), "runtime"))
        reference--;
    while (place < reference &&
           (!has_type(device, "gpu") || has_type(json_array_get(devices, place), "gpu")))
        place++;
    json_object_set_new(device, "id", json_sprintf("cl%zu", reference));
    json_array_insert(devices, place, device);
    slot_add(supervisor, device);
    log_info("found %s, which is now %s", json_get_string(device, "name"),
             json_get_string(device, "id"));
}

static void adopt(Supervisor *supervisor, const json_t *found)
{
    json_t *warnings = json_object_get(found, "warnings");
    if (!json_equal(warnings, json_object_get(supervisor->inventory, "warnings"))) {
        json_object_set(supervisor->inventory, "warnings", warnings);
        inventory_log_warnings(found);
        /* A worker repeats in each result the warnings that it started with. */
        for (size_t i = 0; i < supervisor->slot_count; i++)
            supervisor->slots[i].is_outdated = true;
    }
    const json_t *known = json_object_get(supervisor->inventory, "devices");
    const json_t *devices = json_object_get(found, "devices");
    size_t index;
    json_t *device;
    json_array_foreach (devices, index, device)
        if (supervisor->slot_count < supervisor->slot_capacity &&
            count_twins(devices, index, device) >=
                count_twins(known, json_array_size(known), device))
            add_device(supervisor, device);
    for (size_t i = 0; i < supervisor->slot_count; i++)
        api_device_changed(supervisor->api, supervisor->slots[i].id);
}

/* A driver that is there but failed may recover with no file changing, as when its firmware has
 * loaded. So after a warning the drivers are asked anyway, each time after twice the wait. */
static bool is_worth_a_look(Supervisor *supervisor)
{
    Rescan *rescan = &supervisor->rescan;
    char *stamps = stamp_drivers(supervisor->config);
    bool changed = strcmp(stamps, rescan->stamps) != 0;
    free(rescan->stamps);
    rescan->stamps = stamps;
    bool is_amiss =
        rescan->has_failed || json_array_size(json_object_get(supervisor->inventory, "warnings"));
    if (!changed && !(is_amiss && rescan->retry_at_ms <= monotonic_ms()))
        return false;
    rescan->retry_gap_ms =
        changed ? 1000 * supervisor->config->device_scan_s : 2 * rescan->retry_gap_ms;
    rescan->retry_at_ms = monotonic_ms() + rescan->retry_gap_ms;
    return true;
}

static void end_look(Supervisor *supervisor)
{
    Rescan *rescan = &supervisor->rescan;
    rescan->has_failed = !rescan->listing.inventory;
    if (rescan->has_failed)
        log_warning("the devices could not be listed again: %s", rescan->listing.error.detail);
    else
        adopt(supervisor, rescan->listing.inventory);
    listing_done(&rescan->listing);
    rescan->is_under_way = false;
    rescan->due_ms = monotonic_ms() + 1000 * supervisor->config->device_scan_s;
    supervisor->dispatch_at_ms = 0;
}

double rescan_deadline_ms(const Supervisor *supervisor)
{
    const Rescan *rescan = &supervisor->rescan;
    if (rescan->is_under_way)
        return rescan->listing.child ? rescan->listing.deadline_ms : 0;
    bool is_wanted = !supervisor->config->api.hub && supervisor->config->device_scan_s > 0 &&
                     !has_type(json_at(supervisor->inventory, "devices/0"), "gpu");
    return is_wanted && !any_job_runs(supervisor) ? rescan->due_ms : INFINITY;
}

void rescan_advance(Supervisor *supervisor)
{
    Rescan *rescan = &supervisor->rescan;
    if (rescan->is_under_way && !listing_goes_on(&rescan->listing))
        end_look(supervisor);
    if (rescan->is_under_way || rescan_deadline_ms(supervisor) > monotonic_ms())
        return;
    rescan->due_ms = monotonic_ms() + 1000 * supervisor->config->device_scan_s;
    rescan->is_under_way = is_worth_a_look(supervisor);
    if (rescan->is_under_way)
        listing_start(&rescan->listing, supervisor->config, supervisor->children);
}
