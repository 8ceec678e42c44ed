#include "daemon/supervisor/supervisor.h"

#include <malloc.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <systemd/sd-daemon.h>

#include "base/clock.h"
#include "base/log.h"
#include "daemon/board/board.h"
#include "daemon/board/power.h"
#include "daemon/supervisor/dispatch.h"
#include "daemon/supervisor/inventory.h"
#include "daemon/supervisor/listener.h"
#include "daemon/supervisor/rescan.h"
#include "daemon/supervisor/scheduler.h"
#include "daemon/supervisor/workers.h"
#include "store/files/files.h"

/* A connection may hold a file as well as its socket; the rest are for everything else. */
#define DESCRIPTORS_PER_CONNECTION 2
#define OTHER_DESCRIPTORS 192

/* After a burst of work, freed memory goes back to the system. */
#define TRIM_AFTER_MS 500
#define LARGE_BLOCK_BYTES (1 << 20)

static void fit_descriptor_limit(Limits *limits)
{
    rlim_t needed =
        (rlim_t)limits->max_connections * DESCRIPTORS_PER_CONNECTION + OTHER_DESCRIPTORS;
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || limit.rlim_cur >= needed)
        return;
    limit.rlim_cur = MIN(needed, limit.rlim_max);
    setrlimit(RLIMIT_NOFILE, &limit);
    if (limit.rlim_cur == needed)
        return;
    limits->max_connections =
        MAX(((int)limit.rlim_cur - OTHER_DESCRIPTORS) / DESCRIPTORS_PER_CONNECTION, 4);
    log_info("max_connections is lowered to %d, to fit the limit of %d open files",
             limits->max_connections, (int)limit.rlim_cur);
}

/* A descriptor that becomes readable when the daemon is told to stop. */
static int watch_stop_signals(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* a limit on file size then acts as a full disk */
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGTERM);
    sigaddset(&mask, SIGINT);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaddset(&mask, SIGHUP);
    sigprocmask(SIG_BLOCK, &mask, NULL);
    return signalfd(-1, &mask, SFD_CLOEXEC);
}

/* Only from the event loop, and from a store that is making progress, so that the pings stop if
 * either hangs. */
static int ping_watchdog(void *context)
{
    double *due_ms = context;
    if (*due_ms > monotonic_ms())
        return 0;
    uint64_t limit_us;
    *due_ms = INFINITY;
    if (sd_watchdog_enabled(false, &limit_us) > 0) {
        sd_notify(false, "WATCHDOG=1");
        *due_ms = monotonic_ms() + (double)limit_us / 1000 / 4;
    }
    return 0;
}

/* Each part may give the next one work, so they go in this order. */
static double advance(Supervisor *supervisor)
{
    double deadline_ms = inspections_advance(supervisor->inspections);
    rescan_advance(supervisor);
    for (size_t i = 0; i < supervisor->slot_count; i++)
        slot_advance(&supervisor->slots[i]);
    deadline_ms = fmin(deadline_ms, dispatch_advance(supervisor));
    deadline_ms = fmin(deadline_ms, rescan_deadline_ms(supervisor));
    for (size_t i = 0; i < supervisor->slot_count; i++)
        deadline_ms = fmin(deadline_ms, slot_deadline_ms(&supervisor->slots[i]));
    return fmin(deadline_ms,
                fmin(children_deadline_ms(supervisor->children), api_deadline_ms(supervisor->api)));
}

static void serve(Supervisor *supervisor, int stop_signals)
{
    double ping_ms = 0, trim_ms = INFINITY;
    store_watch_progress(supervisor->store, ping_watchdog, &ping_ms);
    for (;;) {
        double deadline_ms = advance(supervisor);
        ping_watchdog(&ping_ms);
        deadline_ms = fmin(deadline_ms, fmin(ping_ms, trim_ms));
        struct pollfd watched[] = {{stop_signals, POLLIN},
                                   {children_descriptor(supervisor->children), POLLIN},
                                   {api_descriptor(supervisor->api), POLLIN}};
        int ready = poll(watched, COUNT_OF(watched), timeout_until(deadline_ms));
        if (watched[0].revents)
            break;
        children_run(supervisor->children);
        api_run(supervisor->api);

        if (ready > 0) {
            trim_ms = monotonic_ms() + TRIM_AFTER_MS;
        } else if (trim_ms <= monotonic_ms()) {
            malloc_trim(0);
            trim_ms = INFINITY;
        }
    }
    store_watch_progress(supervisor->store, NULL, NULL);
}

static void stop(Supervisor *supervisor)
{
    sd_notify(false, "STOPPING=1");
    supervisor->stopping = true;
    api_end_writes(supervisor->api);
    inspections_free(TAKE(supervisor->inspections));
    slots_stop(supervisor);
    supervisor->dispatch_at_ms = 0;
    dispatch_advance(supervisor);
    /* The next start would not know that these were ours. */
    Error ignored;
    store_sweep_files(supervisor->store, &ignored);
}

/* It does not stop the start, because a sensor's driver may load later. */
static void warn_of_wrong_power_sensor(const Config *config)
{
    CLEANUP(power_sensor_free) PowerSensor *sensor = NULL;
    Error error;
    if (!power_sensor_find(config->sysfs_root, config->power_sensor, &sensor, &error))
        log_warning("%s", error.detail);
}

/* Clients that connect meanwhile wait in the socket's backlog. */
static bool start(Supervisor *supervisor, int stop_signals, Error *error)
{
    const Config *config = supervisor->config;
    Listener listener;
    if (!store_open(config->state_dir, &supervisor->store, error) ||
        !listener_open(config, &listener, error) || !children_open(&supervisor->children, error))
        return false;
    governor_restore(config->state_dir, NULL);
    warn_of_wrong_power_sensor(config);
    Scheduler scheduler = scheduler_of(supervisor);
    if (!api_start(&config->api, listener.socket, supervisor->store, &scheduler, &supervisor->api,
                   error))
        return false;
    rescan_open(supervisor);
    supervisor->inventory = inventory_take(config, supervisor->children, stop_signals);
    supervisor->inspections = inspections_new(supervisor->children, config->inspect_timeout_s);
    slots_open(supervisor);
    advance(supervisor);

    log_info("the state folder is %s", config->state_dir);
    printf("listening on %s\n", listener.url);
    fflush(stdout);
    sd_notifyf(false, "READY=1\nSTATUS=Listening on %s", listener.url);
    return true;
}

bool supervisor_run(Config *config, Error *error)
{
    CLEANUP(close) int stop_signals = watch_stop_signals();
    if (stop_signals < 0)
        return fail_errno(error, "cannot watch for signals");
    fit_descriptor_limit(&config->api.limits);
    /* Memory that one request has freed must serve the next, on whichever thread, and large blocks
     * must go back to the system at once. */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES);

    Supervisor supervisor = {.config = config};
    bool started = start(&supervisor, stop_signals, error);
    if (started) {
        serve(&supervisor, stop_signals);
        stop(&supervisor);
    }
    api_free(supervisor.api);
    rescan_done(&supervisor);
    children_free(supervisor.children);
    slots_free(&supervisor);
    json_decref(supervisor.inventory);
    free(supervisor.store_problem);
    store_free(supervisor.store);
    return started;
}
