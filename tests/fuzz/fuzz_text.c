/* The text files that users write: labels, tokens and the config. */
#include <string.h>
#include <sys/mman.h>

#include "api/http/token_file.h"
#include "base/file.h"
#include "daemon/config.h"
#include "formats/codecs/labels.h"
#include "tests/fuzz/fuzz.h"

/* The length picks the number of classes, near to that of the lines. */
static void read_labels(const uint8_t *data, size_t size)
{
    Error error = {0};
    CLEANUP(labels_free) Labels *labels = NULL;
    if (!labels_parse(data, size, &labels, &error)) {
        check_error(&error);
        return;
    }
    CLEANUP(json_decref) json_t *warnings = json_array();
    int64_t classes = MAX(labels->count + 2 - (int64_t)(size % 6), 1);
    labels_fit(labels, classes, "labels", warnings);
    for (int64_t i = 0; i < classes; i++)
        json_decref(json_text(labels_name(labels, i)));
}

static void read_tokens(const char *path)
{
    Error error = {0};
    CLEANUP(token_file_done) TokenFile file = {0};
    if (!token_file_read(path, &file, &error))
        check_error(&error);
    for (int i = 0; i < file.count; i++)
        if (!*file.tokens[i].secret || strpbrk(file.tokens[i].secret, " \t\r\n"))
            abort();
}

static void read_config(const char *path)
{
    Error error = {0};
    CLEANUP(json_decref) json_t *overrides = json_object();
    CLEANUP(config_free) Config *config = NULL;
    if (config_load(path, overrides, &config, &error))
        json_decref(config_json(config));
    else
        check_error(&error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(close) int file = memfd_create("text", MFD_CLOEXEC);
    CLEANUP(free) char *path = must_format("/proc/self/fd/%d", file);
    Error error;
    if (!write_all(file, data, size, &error))
        abort();
    read_labels(data, size);
    read_tokens(path);
    read_config(path);
    return 0;
}
