/* A journal lists the files to write and their old values, in order. It is on disk before the
 * first governor changes and is removed after the last is back, so a crash at any point loses
 * nothing. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "daemon/board/board.h"
#include "daemon/board/cpus.h"
#include "daemon/board/sensors.h"

#define PINNED "performance"
#define JOURNAL_NAME "governors-%s.json"

static bool write_setting(const char *path, const char *value, Error *error)
{
    CLEANUP(close) int file = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
    CLEANUP(free) char *line = must_format("%s\n", value);
    if (file < 0 || write(file, line, strlen(line)) < 0)
        return fail_errno(error, "cannot write %s to %s", value, path);
    return true;
}

/* The files of a kind of clock. */
typedef struct {
    const char *governor;
    const char *chosen_frequency, *current_frequency; /* under the governor `userspace` */
} ClockFiles;

static const ClockFiles DEVFREQ = {"governor", "userspace/set_freq", "cur_freq"};
static const ClockFiles CPUFREQ = {"scaling_governor", "scaling_setspeed", "scaling_cur_freq"};

/* A governor's settings exist only while it is in use, so they go back after every governor. */
typedef struct {
    json_t *governors, *settings;
} Journal;

static void remember(json_t *entries, const char *path, const char *value)
{
    size_t index;
    json_t *entry;
    json_array_foreach (entries, index, entry)
        if (strcmp(json_get_string(entry, "path"), path) == 0)
            return;
    json_array_append_new(entries, json_pack("{s:s, s:s}", "path", path, "value", value));
}

/* The kernel keeps a governor's tunables in a folder of its name, and resets them when it is
 * chosen again. One that cannot be both read and written is a statistic or a command. */
static void remember_tunables(json_t *settings, const char *parent, const char *governor)
{
    CLEANUP(free) char *folder = must_format("%s/%s", parent, governor);
    Paths files = sysfs_find(folder, "*");
    for (size_t i = 0; i < files.count; i++) {
        struct stat status;
        Line value = sysfs_line(files.paths[i], NULL);
        if (value.text[0] && stat(files.paths[i], &status) == 0 && (status.st_mode & S_IWUSR))
            remember(settings, files.paths[i], value.text);
    }
    paths_done(&files);
}

/* Until a frequency is chosen, devfreq says "undefined" and keeps the one that it found. */
static void remember_frequency(json_t *settings, const char *folder, const ClockFiles *files)
{
    CLEANUP(free) char *path = must_format("%s/%s", folder, files->chosen_frequency);
    const char *source =
        sysfs_number(path, NULL) > 0 ? files->chosen_frequency : files->current_frequency;
    if (sysfs_number(folder, source) > 0)
        remember(settings, path, sysfs_line(folder, source).text);
}

/* Returns whether there is a governor. `shared` is where clocks may have their tunables in common.
 */
static bool remember_clock(Journal *journal, const char *folder, const ClockFiles *files,
                           const char *shared)
{
    Line governor = folder ? sysfs_line(folder, files->governor) : (Line){{0}};
    if (!governor.text[0] || strcmp(governor.text, PINNED) == 0)
        return governor.text[0];
    CLEANUP(free) char *path = must_format("%s/%s", folder, files->governor);
    remember(journal->governors, path, governor.text);
    if (strcmp(governor.text, "userspace") == 0) {
        remember_frequency(journal->settings, folder, files);
        return true;
    }
    remember_tunables(journal->settings, folder, governor.text);
    if (shared)
        remember_tunables(journal->settings, shared, governor.text);
    return true;
}

static bool remember_processors(Journal *journal, const char *sysfs_root)
{
    CLEANUP(free) char *gpu = gpu_devfreq_folder(sysfs_root);
    CLEANUP(free) char *shared = must_format("%s/devices/system/cpu/cpufreq", sysfs_root);
    bool found = remember_clock(journal, gpu, &DEVFREQ, NULL);
    Paths policies = cpu_frequency_policies(sysfs_root);
    for (size_t i = 0; i < policies.count; i++)
        found |= remember_clock(journal, policies.paths[i], &CPUFREQ, shared);
    paths_done(&policies);
    return found;
}

static bool save_journal(const Journal *journal, const char *state_dir, const char *owner,
                         Error *error)
{
    CLEANUP(json_decref) json_t *entries = json_copy(journal->governors);
    json_array_extend(entries, journal->settings);
    CLEANUP(free) char *path = must_format("%s/" JOURNAL_NAME, state_dir, owner);
    CLEANUP(free) char *text = json_dumps(entries, 0);
    return file_replace(path, text, strlen(text), error);
}

bool governor_pin(const char *sysfs_root, const char *state_dir, const char *owner,
                  json_t *warnings, Error *error)
{
    governor_restore(state_dir, owner);
    CLEANUP(json_decref) json_t *governors = json_array();
    CLEANUP(json_decref) json_t *settings = json_array();
    Journal journal = {governors, settings};
    bool found = remember_processors(&journal, sysfs_root);
    size_t processor_count = json_array_size(governors);
    CLEANUP(free) char *memory = memory_devfreq_folder(sysfs_root);
    found |= remember_clock(&journal, memory, &DEVFREQ, NULL);
    if (!found)
        return fail(error, ERROR_NOT_FOUND, "there is no governor under %s", sysfs_root);
    if (!save_journal(&journal, state_dir, owner, error))
        return false;

    size_t index;
    json_t *entry;
    json_array_foreach (governors, index, entry) {
        if (write_setting(json_get_string(entry, "path"), PINNED, error))
            continue;
        if (index < processor_count) {
            governor_restore(state_dir, owner);
            return false;
        }
        warning_add(warnings, "memory_not_pinned", "The memory's clock was not pinned: %s.",
                    error->detail);
    }
    return true;
}

static void restore_entries(const json_t *entries, bool log_failures)
{
    size_t index;
    json_t *entry;
    json_array_foreach (entries, index, entry) {
        const char *setting = json_get_string(entry, "path");
        const char *value = json_get_string(entry, "value");
        Error error;
        if (strcmp(sysfs_line(setting, NULL).text, value) != 0 &&
            !write_setting(setting, value, &error) && log_failures)
            log_warning("a pinned governor's setting was not put back: %s", error.detail);
    }
}

static void restore_journal(const char *path)
{
    CLEANUP(json_decref) json_t *entries = json_load_file(path, 0, NULL);
    /* Twice, since one tunable can limit another: a lower threshold must stay under the upper. */
    restore_entries(entries, false);
    restore_entries(entries, true);
    if (unlink(path) < 0 && errno != ENOENT)
        log_warning("cannot remove %s: %s", path, strerror(errno));
}

void governor_restore(const char *state_dir, const char *owner)
{
    CLEANUP(free) char *pattern = must_format(JOURNAL_NAME, owner ? owner : "*");
    Paths journals = sysfs_find(state_dir, pattern);
    for (size_t i = 0; i < journals.count; i++)
        restore_journal(journals.paths[i]);
    paths_done(&journals);
}
