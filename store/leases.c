#include "store/leases.h"

#include <math.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"
#include "store/jobs/queue.h"
#include "store/sql.h"

#define SELECT_LEASES "SELECT id, device, owner, ttl_s, created_at, expires_at FROM leases"

/* Where the kernel does not say, every start of the daemon counts as a new boot. */
static const char *boot_id(void)
{
    static Uuid id;
    if (id.text[0])
        return id.text;
    CLEANUP(free) char *text = NULL;
    Error ignored;
    if (file_read("/proc/sys/kernel/random/boot_id", 64, &text, NULL, &ignored) && text[0])
        snprintf(id.text, sizeof id.text, "%.36s", text);
    else
        id = uuid_random();
    return id.text;
}

static bool first_object(Store *store, const char *sql, const char *key, json_t **ret, Error *error)
{
    CLEANUP(rows_done) Rows rows = sql_query(store, sql, VALUES(SQL_TEXT(key)));
    *ret = rows_next(&rows) ? row_object(&rows) : NULL;
    return rows_check(&rows, error);
}

bool store_lease(Store *store, const char *id, json_t **ret, Error *error)
{
    return first_object(store, SELECT_LEASES " WHERE id = ?", id, ret, error) &&
           (*ret ||
            fail(error, ERROR_NOT_FOUND, "there is no lease \"%.100s\"; it may have expired", id));
}

bool store_list_leases(Store *store, json_t **ret, Error *error)
{
    return sql_objects(store, SELECT_LEASES " ORDER BY device", NULL, ret, error);
}

bool store_lease_on(Store *store, const char *device, json_t **ret, Error *error)
{
    return first_object(store, SELECT_LEASES " WHERE coalesce(device = ?, 1)", device, ret, error);
}

bool store_add_lease(Store *store, const char *device, const char *owner, double ttl_s,
                     json_t **ret, Error *error)
{
    CLEANUP(json_decref) json_t *held = NULL;
    if (!store_lease_on(store, device, &held, error))
        return false;
    if (held)
        return fail(error, ERROR_CONFLICT, "%s is leased to \"%s\" until %s",
                    json_string_value(json_object_get(held, "device")) ?: "the whole host",
                    json_get_string(held, "owner"), json_get_string(held, "expires_at"));
    Uuid id = uuid_random();
    bool added = store_begin(store, error) &&
                 sql_run(store, "INSERT INTO leases VALUES (?, ?, ?, 0, ?, 0, '', 0)",
                         VALUES(SQL_TEXT(id.text), SQL_TEXT(device), SQL_TEXT(owner),
                                SQL_INTEGER(calendar_ms())),
                         error) &&
                 store_renew_lease(store, id.text, ttl_s, error);
    return store_end(store, added, error) && store_lease(store, id.text, ret, error);
}

bool store_renew_lease(Store *store, const char *id, double ttl_s, Error *error)
{
    return sql_run(store,
                   "UPDATE leases SET ttl_s = coalesce(?1, ttl_s), boot_id = ?2,"
                   " expires_at = ?3 + CAST(1000 * coalesce(?1, ttl_s) AS INTEGER),"
                   " deadline_ms = ?4 + 1000 * coalesce(?1, ttl_s) WHERE id = ?5",
                   VALUES(SQL_REAL(ttl_s > 0 ? ttl_s : NAN), SQL_TEXT(boot_id()),
                          SQL_INTEGER(calendar_ms()), SQL_REAL(monotonic_ms()), SQL_TEXT(id)),
                   error);
}

static bool delete_lease(Store *store, const char *id, Error *error)
{
    bool deleted = store_begin(store, error) &&
                   sql_run(store, "DELETE FROM leases WHERE id = ?", VALUES(SQL_TEXT(id)), error);
    return store_end(store, deleted, error);
}

bool store_release_lease(Store *store, const char *id, Error *error)
{
    bool released = store_begin(store, error) &&
                    store_cancel_lease_jobs(store, id, "its lease was released", error) &&
                    delete_lease(store, id, error);
    return store_end(store, released, error);
}

static bool carry_over_reboot(Store *store, Error *error)
{
    int64_t stale;
    if (!sql_integer(store, "SELECT 1 FROM leases WHERE boot_id != ?", VALUES(SQL_TEXT(boot_id())),
                     &stale, error))
        return false;
    return !stale ||
           sql_run(
               store,
               "UPDATE leases SET boot_id = ?1,"
               " deadline_ms = ?2 + min(1000 * ttl_s, expires_at - ?3) WHERE boot_id != ?1",
               VALUES(SQL_TEXT(boot_id()), SQL_REAL(monotonic_ms()), SQL_INTEGER(calendar_ms())),
               error);
}

bool store_expire_leases(Store *store, bool *ret_any, double *ret_next_ms, Error *error)
{
    *ret_any = false;
    CLEANUP(json_decref) json_t *leases = NULL;
    if (!carry_over_reboot(store, error) ||
        !sql_objects(store, "SELECT id, deadline_ms FROM leases", NULL, &leases, error))
        return false;
    *ret_next_ms = INFINITY;
    size_t index;
    json_t *lease;
    json_array_foreach (leases, index, lease) {
        double deadline_ms = json_get_number(lease, "deadline_ms", 0);
        if (deadline_ms > monotonic_ms())
            *ret_next_ms = MIN(*ret_next_ms, deadline_ms);
        else if (delete_lease(store, json_get_string(lease, "id"), error))
            *ret_any = true;
        else
            return false;
    }
    return true;
}

bool store_set_drain(Store *store, const char *device, const char *reason, Error *error)
{
    if (!reason)
        return sql_run(store, "DELETE FROM drains WHERE device = ?", VALUES(SQL_TEXT(device)),
                       error);
    return sql_run(store,
                   "INSERT INTO drains VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET reason = ?2",
                   VALUES(SQL_TEXT(device), SQL_TEXT(reason), SQL_INTEGER(calendar_ms())), error);
}

bool store_drain(Store *store, const char *device, json_t **ret, Error *error)
{
    return first_object(store, "SELECT reason, created_at FROM drains WHERE device = ?", device,
                        ret, error);
}
