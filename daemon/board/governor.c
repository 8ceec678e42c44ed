/* A journal lists the files to write and their old values, in order. It is on disk before the
 * first governor changes and is removed after the last is back, so a crash at any point loses
 * nothing. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>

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

static void remember(json_t *journal, const char *folder, const char *name, const char *value,
                     bool is_governor)
{
    CLEANUP(free) char *path = must_format("%s/%s", folder, name);
    json_array_append_new(journal, json_pack("{s:s, s:s, s:b}", "path", path, "value", value,
                                             "governor", is_governor));
}

/* Returns whether there is a governor. `userspace` forgets its frequency when it is replaced. */
static bool remember_clock(json_t *journal, const char *folder, const char *governor_name,
                           const char *frequency_name)
{
    Line governor = sysfs_line(folder, governor_name);
    if (governor.text[0] && strcmp(governor.text, PINNED) != 0)
        remember(journal, folder, governor_name, governor.text, true);
    if (strcmp(governor.text, "userspace") == 0) {
        Line frequency = sysfs_line(folder, frequency_name);
        if (strtod(frequency.text, NULL) > 0)
            remember(journal, folder, frequency_name, frequency.text, false);
    }
    return governor.text[0];
}

static bool remember_clocks(json_t *journal, const char *sysfs_root)
{
    CLEANUP(free) char *gpu = gpu_devfreq_folder(sysfs_root);
    bool found = gpu && remember_clock(journal, gpu, "governor", "userspace/set_freq");
    Paths policies = cpu_frequency_policies(sysfs_root);
    for (size_t i = 0; i < policies.count; i++)
        found |= remember_clock(journal, policies.paths[i], "scaling_governor", "scaling_setspeed");
    paths_done(&policies);
    return found;
}

bool governor_pin(const char *sysfs_root, const char *state_dir, const char *owner, Error *error)
{
    governor_restore(state_dir, owner);
    CLEANUP(json_decref) json_t *journal = json_array();
    if (!remember_clocks(journal, sysfs_root))
        return fail(error, ERROR_NOT_FOUND, "there is no governor under %s", sysfs_root);

    CLEANUP(free) char *path = must_format("%s/" JOURNAL_NAME, state_dir, owner);
    CLEANUP(free) char *text = json_dumps(journal, 0);
    if (!file_replace(path, text, strlen(text), error))
        return false;

    size_t index;
    json_t *entry;
    json_array_foreach (journal, index, entry) {
        if (json_is_true(json_object_get(entry, "governor")) &&
            !write_setting(json_get_string(entry, "path"), PINNED, error)) {
            governor_restore(state_dir, owner);
            return false;
        }
    }
    return true;
}

static void restore_journal(const char *path)
{
    CLEANUP(json_decref) json_t *journal = json_load_file(path, 0, NULL);
    size_t index;
    json_t *entry;
    json_array_foreach (journal, index, entry) {
        const char *setting = json_get_string(entry, "path");
        const char *value = json_get_string(entry, "value");
        Error error;
        if (strcmp(sysfs_line(setting, NULL).text, value) != 0 &&
            !write_setting(setting, value, &error))
            log_warning("a pinned governor was not put back: %s", error.detail);
    }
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
