#include "store/schema.h"

#include <inttypes.h>

#include "store/hub/schema.h"
#include "store/search/schema.h"
#include "store/sql.h"

#define APPLICATION_ID 0x4e4e4244 /* "NNBD" */

/* Columns named *_at are milliseconds of calendar time, and order nothing: ids and `seq` do.
 * `jobs` is kept narrow, since every filter and every change of state touches it. */
static const char VERSION_1[] =
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value) WITHOUT ROWID;"

    "CREATE TABLE suites ("
    " id INTEGER PRIMARY KEY AUTOINCREMENT,"
    " uuid TEXT NOT NULL,"
    " idempotency_key TEXT UNIQUE,"
    " first_job INTEGER," /* its jobs have consecutive ids */
    " total INTEGER NOT NULL DEFAULT 0,"
    " queued INTEGER NOT NULL DEFAULT 0,"
    " running INTEGER NOT NULL DEFAULT 0,"
    " done INTEGER NOT NULL DEFAULT 0,"
    " failed INTEGER NOT NULL DEFAULT 0,"
    " cancelled INTEGER NOT NULL DEFAULT 0,"
    " cancel_requested INTEGER NOT NULL DEFAULT 0,"
    " created_at INTEGER NOT NULL,"
    " finished_at INTEGER);"
    "CREATE INDEX open_suites ON suites (id) WHERE queued + running > 0;"

    "CREATE TABLE jobs ("
    " id INTEGER PRIMARY KEY AUTOINCREMENT,"
    " uuid TEXT NOT NULL UNIQUE,"
    " seq INTEGER NOT NULL,"
    " state TEXT NOT NULL CHECK (state IN ('queued', 'running', 'done', 'failed', 'cancelled')),"
    " board TEXT NOT NULL,"
    " device TEXT NOT NULL,"
    " op TEXT,"
    " model TEXT,"
    " workload TEXT,"
    " suite INTEGER REFERENCES suites,"
    " priority INTEGER NOT NULL DEFAULT 0,"
    " lease TEXT,"
    " timeout_s REAL,"
    " attempts INTEGER NOT NULL DEFAULT 0,"
    " idempotency_key TEXT,"
    " dedup_key TEXT," /* under which a hub took the result in */
    " created_at INTEGER NOT NULL,"
    " high_water_at INTEGER NOT NULL," /* the latest created_at up to this id */
    " started_at INTEGER,"
    " finished_at INTEGER);"
    "CREATE UNIQUE INDEX jobs_by_seq ON jobs (seq);"
    "CREATE INDEX jobs_by_state ON jobs (state);"
    "CREATE INDEX jobs_by_board ON jobs (board);"
    "CREATE INDEX jobs_by_device ON jobs (device);"
    "CREATE INDEX jobs_by_op ON jobs (op) WHERE op IS NOT NULL;"
    "CREATE INDEX jobs_by_model ON jobs (model) WHERE model IS NOT NULL;"
    "CREATE INDEX jobs_by_workload ON jobs (workload) WHERE workload IS NOT NULL;"
    "CREATE INDEX jobs_by_suite ON jobs (suite) WHERE suite IS NOT NULL;"
    "CREATE INDEX jobs_by_high_water ON jobs (high_water_at);"
    "CREATE UNIQUE INDEX jobs_by_idempotency_key ON jobs (idempotency_key)"
    " WHERE idempotency_key IS NOT NULL;"
    "CREATE UNIQUE INDEX jobs_by_dedup_key ON jobs (dedup_key) WHERE dedup_key IS NOT NULL;"
    "CREATE INDEX queue_by_age ON jobs (device, lease) WHERE state = 'queued';"
    "CREATE INDEX queue_by_priority ON jobs (device, lease, priority DESC) WHERE state = 'queued';"

    /* All JSON. What a list shows comes first, so that it never reads past the bulky parts. */
    "CREATE TABLE job_documents ("
    " job INTEGER PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,"
    " short_request TEXT NOT NULL," /* without tensor values */
    " native TEXT,"
    " files TEXT NOT NULL DEFAULT '{}'," /* {name: sha256} */
    " error TEXT,"
    " result TEXT,"  /* without its layers */
    " request TEXT," /* NULL where short_request is all of it */
    " layers TEXT,"
    " samples TEXT,"
    " trace TEXT);"

    "CREATE TABLE job_tags ("
    " tag TEXT NOT NULL,"
    " job INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,"
    " PRIMARY KEY (tag, job)) WITHOUT ROWID;"
    "CREATE INDEX job_tags_by_job ON job_tags (job);"

    "CREATE TABLE job_counts ("
    " device TEXT NOT NULL,"
    " state TEXT NOT NULL,"
    " jobs INTEGER NOT NULL,"
    " PRIMARY KEY (device, state)) WITHOUT ROWID;"

    "CREATE TABLE kept_tensors ("
    " job INTEGER PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,"
    " bytes INTEGER NOT NULL,"
    " tensors TEXT NOT NULL);"

    "CREATE TABLE files ("
    " name TEXT PRIMARY KEY,"
    " sha256 TEXT NOT NULL,"
    " size INTEGER NOT NULL,"
    " created_at INTEGER NOT NULL) WITHOUT ROWID;"
    "CREATE INDEX files_by_hash ON files (sha256);"

    /* The uploads that unfinished jobs need. */
    "CREATE TABLE pins ("
    " job INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,"
    " sha256 TEXT NOT NULL,"
    " PRIMARY KEY (job, sha256)) WITHOUT ROWID;"
    "CREATE INDEX pins_by_hash ON pins (sha256);"

    "CREATE TABLE tuning ("
    " fingerprint TEXT NOT NULL,"
    " key TEXT NOT NULL,"
    " record TEXT NOT NULL,"
    " PRIMARY KEY (fingerprint, key)) WITHOUT ROWID;"

    "CREATE TABLE leases ("
    " id TEXT PRIMARY KEY,"
    " device TEXT," /* NULL: the whole host */
    " owner TEXT NOT NULL,"
    " ttl_s REAL NOT NULL,"
    " created_at INTEGER NOT NULL,"
    " expires_at INTEGER NOT NULL,"
    " boot_id TEXT NOT NULL,"
    " deadline_ms REAL NOT NULL) WITHOUT ROWID;" /* on that boot's monotonic clock */

    "CREATE TABLE drains ("
    " device TEXT PRIMARY KEY,"
    " reason TEXT NOT NULL,"
    " created_at INTEGER NOT NULL) WITHOUT ROWID;"

    "CREATE TRIGGER job_added AFTER INSERT ON jobs BEGIN"
    " INSERT INTO job_counts VALUES (new.device, new.state, 1)"
    "  ON CONFLICT DO UPDATE SET jobs = jobs + 1;"
    " UPDATE suites SET first_job = coalesce(first_job, new.id), total = total + 1,"
    "  queued = queued + 1 WHERE id = new.suite;"
    "END;"

    "CREATE TRIGGER job_moved AFTER UPDATE OF state ON jobs BEGIN"
    " UPDATE job_counts SET jobs = jobs - 1 WHERE device = old.device AND state = old.state;"
    " INSERT INTO job_counts VALUES (new.device, new.state, 1)"
    "  ON CONFLICT DO UPDATE SET jobs = jobs + 1;"
    " UPDATE suites SET finished_at = new.finished_at,"
    "  queued = queued + (new.state = 'queued') - (old.state = 'queued'),"
    "  running = running + (new.state = 'running') - (old.state = 'running'),"
    "  done = done + (new.state = 'done'),"
    "  failed = failed + (new.state = 'failed'),"
    "  cancelled = cancelled + (new.state = 'cancelled') WHERE id = new.suite;"
    " DELETE FROM pins WHERE job = new.id AND new.state NOT IN ('queued', 'running');"
    "END;"

    "CREATE TRIGGER job_removed AFTER DELETE ON jobs BEGIN"
    " UPDATE job_counts SET jobs = jobs - 1 WHERE device = old.device AND state = old.state;"
    " DELETE FROM suites WHERE id = old.suite"
    "  AND NOT EXISTS (SELECT 1 FROM jobs WHERE suite = old.suite);"
    "END;"

    HUB_VERSION_1;

/* A request with tensor values can be tens of megabytes, which SQLite would write again along with
 * the result in its row. Those that are stored already stay in job_documents. */
static const char VERSION_3[] = "CREATE TABLE job_requests ("
                                " job INTEGER PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,"
                                " request TEXT NOT NULL);";

/* A table of its own, so that an empty one can stand in while the upgrade is put off. */
static const char VERSION_4[] = "CREATE TABLE suite_names ("
                                " suite INTEGER PRIMARY KEY REFERENCES suites ON DELETE CASCADE,"
                                " name TEXT NOT NULL);";

const char *const MIGRATIONS[] = {VERSION_1, SEARCH_VERSION_2, VERSION_3, VERSION_4, NULL};

static int latest_version(const char *const *migrations)
{
    int count = 0;
    while (migrations[count])
        count++;
    return count;
}

bool schema_check(Store *store, const char *const *migrations, Error *error)
{
    int64_t application, version, tables;
    if (!sql_integer(store, "PRAGMA application_id", NULL, &application, error) ||
        !sql_integer(store, "PRAGMA user_version", NULL, &version, error) ||
        !sql_integer(store, "SELECT count(*) FROM sqlite_master", NULL, &tables, error))
        return false;
    if (version > latest_version(migrations))
        return fail(error, ERROR_UNSUPPORTED,
                    "the database has schema version %" PRId64
                    ", newer than the %d that this nnbenchd knows; upgrade nnbenchd",
                    version, latest_version(migrations));
    bool is_new = version == 0 && tables == 0;
    return is_new || (application == APPLICATION_ID && version > 0) ||
           fail(error, ERROR_INVALID, "it is not a database of nnbenchd");
}

static bool apply_steps(Store *store, const char *const *migrations, int version, Error *error)
{
    for (; migrations[version]; version++)
        if (!sql_script(store, migrations[version], error))
            return fail_within(error, "cannot upgrade to schema version %d", version + 1);
    CLEANUP(free)
    char *stamp = must_format("PRAGMA application_id = %d; PRAGMA user_version = %d",
                              APPLICATION_ID, version);
    return sql_script(store, stamp, error);
}

bool schema_upgrade(Store *store, const char *const *migrations, Error *error)
{
    int64_t version;
    if (!sql_integer(store, "PRAGMA user_version", NULL, &version, error))
        return false;
    if (version >= latest_version(migrations))
        return true;
    bool applied = store_begin(store, error) && apply_steps(store, migrations, (int)version, error);
    return store_end(store, applied, error);
}

bool schema_upgrade_or_put_off(Store *store, Error *error)
{
    store->awaits_upgrade = false;
    if (schema_upgrade(store, MIGRATIONS, error))
        return sql_script(store,
                          "DROP TABLE IF EXISTS temp.job_requests;"
                          "DROP TABLE IF EXISTS temp.suite_names",
                          error);
    int64_t version;
    store->awaits_upgrade =
        error->kind == ERROR_NO_SPACE &&
        sql_integer(store, "PRAGMA user_version", NULL, &version, error) && version == 2 &&
        sql_script(store,
                   "CREATE TEMP TABLE IF NOT EXISTS job_requests (job, request);"
                   "CREATE TEMP TABLE IF NOT EXISTS suite_names (suite, name)",
                   error);
    return store->awaits_upgrade;
}
