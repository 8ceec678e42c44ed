/* Panfrost's and Panthor's fdinfo. Descriptors 0 and 1 pose as one client of the GPU, and 2 as a
 * display controller's. */
#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/mock_kernel/mock_kernel.h"

#define FOLDER "/proc/self/fdinfo/"
#define EARLIER_LAUNCHES 1000

static void print_engine(int file, const char *engine, uint64_t launches)
{
    if (number_setting("profiling") & 2)
        dprintf(file, "drm-engine-%s:\t%" PRIu64 " ns\n", engine, launches * 250000);
    if (number_setting("profiling") & 1)
        dprintf(file, "drm-cycles-%s:\t%" PRIu64 "\n", engine, launches * 200000);
    dprintf(file, "drm-maxfreq-%s:\t800000000 Hz\ndrm-curfreq-%s:\t800000000 Hz\n", engine, engine);
}

static int describe_client(bool is_gpu)
{
    int file = memfd_create("fdinfo", MFD_CLOEXEC);
    dprintf(file, "pos:\t0\nflags:\t02400002\ndrm-driver:\t%s\ndrm-client-id:\t%d\n",
            is_gpu ? json_string_value(setting("driver")) : "rockchip", is_gpu ? 14 : 15);
    bool is_panfrost = text_setting_is("driver", "panfrost");
    if (is_panfrost)
        print_engine(file, "fragment", EARLIER_LAUNCHES);
    print_engine(file, is_panfrost ? "vertex-tiler" : "panthor",
                 EARLIER_LAUNCHES + launches_so_far());
    dprintf(file, "drm-total-memory:\t290 MiB\n");
    lseek(file, 0, SEEK_SET);
    return file;
}

/* With 64-bit file offsets, the daemon's calls of open go to open64. */
EXPORTED int mock_open(const char *path, int flags, ...) __asm__("open64");

int mock_open(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    bool has_mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;
    mode_t mode = has_mode ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);

    const char *name = strncmp(path, FOLDER, strlen(FOLDER)) == 0 ? path + strlen(FOLDER) : "";
    if (strlen(name) == 1 && *name <= '2') {
        settings_load();
        if (text_setting_is("driver", "panfrost") || text_setting_is("driver", "panthor"))
            return describe_client(*name != '2');
    }
    return ((__typeof__(open) *)dlsym(RTLD_NEXT, "open64"))(path, flags, mode);
}
