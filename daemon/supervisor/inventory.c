#include "daemon/supervisor/inventory.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/version.h"
#include "daemon/runtimes/runtime.h"

static void on_message(void *owner, json_t *message)
{
    Listing *listing = owner;
    listing->inventory = json_incref(message);
    child_dismiss(TAKE(listing->child));
}

static void on_end(void *owner, const ChildEnd *end)
{
    Listing *listing = owner;
    listing->child = NULL;
    error_set(&listing->error, ERROR_DEVICE, "", "the process that asked the drivers %s",
              end->cause);
}

static json_t *reference_only(const char *cause)
{
    json_t *warnings = json_array();
    warning_add(warnings, "device_listing_failed",
                "The OpenCL devices could not be listed, so only cpu is served: %s.", cause);
    return json_pack("{s:[{s:s,s:s,s:s,s:s,s:s}],s:o}", "devices", "id", "cpu", "name",
                     "C reference", "type", "reference", "driver", "nnbenchd " NNBENCHD_VERSION,
                     "fingerprint", "reference", "warnings", warnings);
}

void listing_start(Listing *listing, const Config *config, Children *children)
{
    static const ChildHandlers HANDLERS = {on_message, on_end};
    *listing = (Listing){.timeout_s = config->device_list_timeout_s,
                         .deadline_ms = monotonic_ms() + 1000 * config->device_list_timeout_s};
    if (child_start(children, "devices", &HANDLERS, listing, &listing->child, &listing->error))
        child_send(listing->child, json_pack("{s:o}", "config", config_json(config)));
}

bool listing_goes_on(Listing *listing)
{
    if (listing->child && listing->deadline_ms <= monotonic_ms()) {
        child_kill(TAKE(listing->child));
        error_set(&listing->error, ERROR_DEVICE, "",
                  "the drivers timed out after %g s (device_list_timeout_s)", listing->timeout_s);
    }
    return listing->child;
}

void listing_done(Listing *listing)
{
    if (listing->child)
        child_kill(TAKE(listing->child));
    json_decref(TAKE(listing->inventory));
}

void inventory_log_warnings(const json_t *inventory)
{
    size_t index;
    json_t *warning;
    json_array_foreach (json_object_get(inventory, "warnings"), index, warning)
        log_warning("%s", json_get_string(warning, "detail"));
}

json_t *inventory_take(const Config *config, Children *children, int interrupt)
{
    if (config->api.hub)
        return json_pack("{s:[],s:[]}", "devices", "warnings");

    Listing listing;
    listing_start(&listing, config, children);
    bool interrupted = false;
    while (!interrupted && listing_goes_on(&listing))
        interrupted = !children_wait(children, listing.deadline_ms, interrupt);
    json_t *inventory = TAKE(listing.inventory) ?: reference_only(listing.error.detail);
    listing_done(&listing);
    /* They come last, so that none is the default. Only their own workers load them. */
    CLEANUP(json_decref) json_t *runtimes = runtime_devices(config->values);
    json_array_extend(json_object_get(inventory, "devices"), runtimes);
    if (!interrupted)
        inventory_log_warnings(inventory);
    return inventory;
}
