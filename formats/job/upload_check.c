#include "formats/job/upload_check.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/sha256.h"

#define MAX_REMEMBERED_FILES 1024

static struct {
    void (*beat)(void *context);
    void *context;
} heartbeat;

void uploads_check_set_heartbeat(void (*beat)(void *context), void *context)
{
    heartbeat.beat = beat;
    heartbeat.context = context;
}

static bool check_content(const char *path, const char *sha256, Error *error)
{
    CLEANUP(close) int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return fail_errno(error, "cannot be opened");
    struct sha256_ctx hash;
    sha256_init(&hash);
    uint8_t block[1 << 16];
    for (ssize_t size; (size = read(file, block, sizeof block)) != 0;) {
        if (size < 0)
            return fail_errno(error, "cannot be read");
        sha256_update(&hash, size, block);
        if (heartbeat.beat)
            heartbeat.beat(heartbeat.context);
    }
    Digest found = digest_finish(&hash);
    if (strcmp(found.hex, sha256) == 0)
        return true;
    /* With a new stamp, no process trusts it any more. */
    futimens(file, NULL);
    return fail(error, ERROR_IO, "has changed on disk: its SHA-256 was %s, and is now %s", sha256,
                found.hex);
}

bool uploads_check(const json_t *files, double trust_ms, Error *error)
{
    static json_t *checked; /* {path: {"stamp", "at_ms"}}, oldest first */
    checked = checked ?: json_object();
    const char *name;
    json_t *file;
    json_object_foreach ((json_t *)files, name, file) {
        const char *path = json_get_string(file, "path");
        const json_t *last = json_object_get(checked, path);
        FileStamp stamp = file_stamp(path);
        if (last && strcmp(json_get_string(last, "stamp"), stamp.text) == 0 &&
            monotonic_ms() - json_get_number(last, "at_ms", 0) < trust_ms)
            continue;
        json_object_del(checked, path);
        if (!check_content(path, json_get_string(file, "sha256"), error))
            return fail(error, ERROR_IO, "the stored file \"%.255s\" %s; upload it again", name,
                        error->detail);
        if (json_object_size(checked) >= MAX_REMEMBERED_FILES)
            json_object_del(checked, json_object_iter_key(json_object_iter(checked)));
        json_object_set_new(checked, path,
                            json_pack("{s:s,s:f}", "stamp", stamp.text, "at_ms", monotonic_ms()));
    }
    return true;
}
