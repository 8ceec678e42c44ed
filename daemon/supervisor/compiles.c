#include "daemon/supervisor/compiles.h"

#include <math.h>

#include "base/clock.h"
#include "base/log.h"

void compiles_note(Slot *slot, const json_t *message)
{
    const char *key = json_get_string(message, "key");
    json_t *kernel = json_object_get(message, "kernel");
    if (json_is_string(kernel))
        json_object_set(slot->compiling, key, kernel);
    else
        json_object_del(slot->compiling, key);
    slot->compile_news_ms = monotonic_ms();
}

double compiles_deadline_ms(const Slot *slot)
{
    return json_object_size(slot->compiling)
               ? slot->compile_news_ms + 1000 * slot->supervisor->config->compile_timeout_s
               : INFINITY;
}

/* Programs that were compiled side by side are only suspects, and are next compiled alone. */
bool compiles_blame(Slot *slot, const char *did)
{
    size_t count = json_object_size(slot->compiling);
    const char *key;
    json_t *kernel;
    json_object_foreach (slot->compiling, key, kernel) {
        log_warning("%s: the compiler %s while it built %s", slot->id, did,
                    json_string_value(kernel));
        json_object_set_new(
            slot->new_tuning, key,
            json_pack("{s:O,s:s}", "kernel", kernel, count == 1 ? "failure" : "suspicion", did));
    }
    return count > 0;
}
