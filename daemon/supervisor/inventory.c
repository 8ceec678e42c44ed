#include "daemon/supervisor/inventory.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/version.h"

typedef struct {
    Child *child; /* NULL once it has answered or ended */
    json_t *inventory;
    Error error;
} Listing;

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

json_t *inventory_take(const Config *config, Children *children, int interrupt)
{
    static const ChildHandlers HANDLERS = {on_message, on_end};
    if (config->api.hub)
        return json_pack("{s:[],s:[]}", "devices", "warnings");

    Listing listing = {0};
    double deadline_ms = monotonic_ms() + 1000 * config->device_list_timeout_s;
    if (child_start(children, "devices", &HANDLERS, &listing, &listing.child, &listing.error))
        child_send(listing.child, json_pack("{s:o}", "config", config_json(config)));
    bool interrupted = false;
    while (listing.child && !interrupted && monotonic_ms() < deadline_ms)
        interrupted = !children_wait(children, deadline_ms, interrupt);
    if (listing.child) {
        child_kill(listing.child);
        error_set(&listing.error, ERROR_DEVICE, "",
                  "the drivers timed out after %g s (device_list_timeout_s)",
                  config->device_list_timeout_s);
    }

    json_t *inventory = listing.inventory ?: reference_only(listing.error.detail);
    size_t index;
    json_t *warning;
    json_array_foreach (json_object_get(inventory, "warnings"), index, warning)
        if (!interrupted)
            log_warning("%s", json_get_string(warning, "detail"));
    return inventory;
}
