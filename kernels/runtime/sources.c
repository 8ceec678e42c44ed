#include "kernels/runtime/sources.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "base/embedded.h"
#include "base/sha256.h"
#include "kernels/device.h"

extern const EmbeddedFile KERNEL_FILES[];

static void expand(FILE *text, const char *name)
{
    const EmbeddedFile *file = embedded_find(KERNEL_FILES, name);
    assert(file);
    fprintf(text, "#line 1 \"%s\"\n", name);
    int number = 1;
    for (const char *line = file->bytes; *line; number++) {
        int length = (int)strcspn(line, "\n");
        char included[64];
        if (strncmp(line, "#include", 8) == 0 && sscanf(line + 8, " \"%63[^\"]", included) == 1) {
            expand(text, included);
            fprintf(text, "#line %d \"%s\"\n", number + 1, name);
        } else {
            fprintf(text, "%.*s\n", length, line);
        }
        line += length + (line[length] == '\n');
    }
}

char *kernel_source(const char *file, const char *prelude)
{
    char *source;
    size_t size;
    FILE *text = open_memstream(&source, &size);
    assert(text);
    expand(text, "common.cl");
    fprintf(text, "#line 1 \"prelude\"\n%s", prelude ?: "");
    expand(text, file);
    fclose(text);
    return source;
}

/* KERNEL_name lets a file hold several kernels and have only one compiled. */
char *kernel_options(const Traits *device, const KernelSource *source)
{
    return must_format("-w -DPTX=%d -DCPU=%d -DMALI=%d -DKERNEL_%s%s", device->dot == DOT_PTX,
                       device->architecture == ARCHITECTURE_CPU, is_mali(device), source->kernel,
                       source->options);
}

const char *kernel_source_hash(void)
{
    static Digest hash;
    if (!hash.hex[0]) {
        struct sha256_ctx context;
        sha256_init(&context);
        for (const EmbeddedFile *file = KERNEL_FILES; file->name; file++)
            sha256_update(&context, file->size + 1, (const uint8_t *)file->bytes);
        hash = digest_finish(&context);
        hash.hex[16] = '\0';
    }
    return hash.hex;
}
