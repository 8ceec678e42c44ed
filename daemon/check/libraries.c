/* The ICD loader, the ICD files and the libraries that they name. */
#include <dlfcn.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "daemon/check/check.h"
#include "daemon/check/findings.h"
#include "daemon/protocol.h"
#include "kernels/device.h"

#define MAX_ICD_BYTES 4096

#define INSTALL_LIBMALI                                                                            \
    "install the libmali that was built for this GPU, and write its path into "                    \
    "/etc/OpenCL/vendors/mali.icd or the config key opencl_libraries"
#define INSTALL_RUSTICL                                                                            \
    "install mesa-opencl-icd " MINIMUM_MESA                                                        \
    " or later; on Debian 12, take it from bookworm-backports"
#define INSTALL_ANY "install the GPU's OpenCL driver, or pocl-opencl-icd for OpenCL on the CPU"

/* Which drivers something names, whether or not they load. */
typedef struct {
    bool libmali, rusticl;
} Named;

int library_main(int socket)
{
    CLEANUP(json_decref) json_t *question = NULL;
    Error error;
    if (!message_receive(socket, &question, &error) || !question)
        return EXIT_FAILURE;
    bool loaded = dlopen(json_get_string(question, "library"), RTLD_NOW | RTLD_LOCAL);
    CLEANUP(json_decref)
    json_t *answer = json_pack("{s:o}", "error", json_text(loaded ? NULL : dlerror()));
    return message_send(socket, answer, &error) ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* In a child, since loading a driver runs its code. */
static bool library_loads(const Check *check, const char *library, Error *error)
{
    CLEANUP(json_decref) json_t *answer = NULL;
    if (!ask_child(check, "library", json_pack("{s:o}", "library", json_text(library)), &answer,
                   error))
        return false;
    const char *failure = json_get_string(answer, "error");
    return !*failure || fail(error, ERROR_NOT_FOUND, "%s", failure);
}

static void note_library(Named *named, const char *library)
{
    named->libmali |= strcasestr(basename(library), "mali") != NULL;
    named->rusticl |= strcasestr(basename(library), "rusticl") != NULL;
}

static void check_icd_file(Check *check, const char *path, Named *named)
{
    CLEANUP(free) char *library = NULL;
    Error error;
    if (!file_read(path, MAX_ICD_BYTES, &library, NULL, &error)) {
        report_problem(check, "make it a file that everyone can read", "%s", error.detail);
        return;
    }
    library[strcspn(library, "\n")] = '\0';
    note_library(named, library);
    size_t length = strlen(library);
    if (length == 0 || strchr("\r\t ", library[length - 1]))
        report_problem(check, "write the library's name or path there, and nothing else",
                       "%s is empty, or its line ends in a space or a carriage return", path);
    else if (!library_loads(check, library, &error))
        report_problem(check, "install that library and what it needs, or correct the file",
                       "%s names %s, which does not load: %s", path, library, error.detail);
    else
        report_ok("%s names %s, which loads", path, library);
}

/* As ocl-icd chooses it. */
static const char *vendors_path(void)
{
    static const char *const VARIABLES[] = {"OCL_ICD_VENDORS", "OPENCL_VENDOR_PATH"};
    for (size_t i = 0; i < COUNT_OF(VARIABLES); i++) {
        const char *path = getenv(VARIABLES[i]);
        if (path && *path)
            return path;
    }
    return "/etc/OpenCL/vendors";
}

static void check_loader(Check *check)
{
    Error error;
    if (!library_loads(check, "libOpenCL.so.1", &error))
        report_problem(check, "run `apt install ocl-icd-libopencl1`",
                       "the ICD loader does not load: %s", error.detail);
}

static void check_icd_files(Check *check, Named *named)
{
    static const char *const FIXES[] = {[KERNEL_DRIVER_NONE] = INSTALL_ANY,
                                        [KERNEL_DRIVER_ARM] = INSTALL_LIBMALI,
                                        [KERNEL_DRIVER_MESA] = INSTALL_RUSTICL};
    const char *vendors = vendors_path();
    struct stat status;
    if (getenv("OCL_ICD_VENDORS") && (stat(vendors, &status) < 0 || !S_ISDIR(status.st_mode)))
        report_note("OCL_ICD_VENDORS is set, so the loader tries %s and nothing else", vendors);
    CLEANUP(globfree) glob_t files = find_paths(vendors, "*.icd");
    for (size_t i = 0; i < files.gl_pathc; i++)
        check_icd_file(check, files.gl_pathv[i], named);
    if (files.gl_pathc)
        check_loader(check);

    const char *fix = FIXES[check->kernel_driver];
    if (files.gl_pathc == 0 && !named->libmali)
        report_problem(check, fix, "there is no ICD file in %s", vendors);
    else if (check->kernel_driver == KERNEL_DRIVER_ARM && !named->libmali)
        report_problem(check, fix, "no ICD file in %s names libmali%s", vendors,
                       named->rusticl ? ", and Rusticl does not work with Arm's kernel driver"
                                      : "");
    else if (check->kernel_driver == KERNEL_DRIVER_MESA && !named->rusticl)
        report_problem(check, fix, "no ICD file in %s names Rusticl%s", vendors,
                       named->libmali ? ", and libmali needs Arm's kernel driver" : "");
}

void check_libraries(Check *check)
{
    Named named = {0};
    size_t index;
    json_t *library;
    json_array_foreach (check->config->opencl_libraries, index, library)
        note_library(&named, json_string_value(library));
    Error ignored;
    if (check->kernel_driver != KERNEL_DRIVER_NONE && !named.libmali)
        named.libmali = library_loads(check, "libmali.so.1", &ignored) ||
                        library_loads(check, "libmali.so", &ignored);
    check_icd_files(check, &named);

    const char *enabled = getenv("RUSTICL_ENABLE");
    if (check->kernel_driver == KERNEL_DRIVER_MESA && !(enabled && strstr(enabled, "panfrost")))
        report_problem(check, "set RUSTICL_ENABLE=panfrost, as the systemd unit does",
                       "Rusticl is not enabled for this GPU");
}
