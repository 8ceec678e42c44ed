/* The GPU's kernel driver and its device node. */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "daemon/board/sysfs.h"
#include "daemon/check/findings.h"
#include "kernels/device.h"

#define SERVICE_USER "nnbenchd"
#define MAX_GROUPS 256

/* A platform device is named after its address and its device-tree node. */
#define GPU_DEVICE "*.{gpu,mali}*"

static bool has_path(const Check *check, const char *pattern)
{
    CLEANUP(globfree) glob_t paths = find_paths(check->config->sysfs_root, pattern);
    return paths.gl_pathc > 0;
}

/* Asks as that user, since only the kernel knows what an access control list adds. */
static bool user_may_open(const char *path, const struct passwd *user)
{
    gid_t groups[MAX_GROUPS];
    int count = MAX_GROUPS, status;
    getgrouplist(user->pw_name, user->pw_gid, groups, &count);
    pid_t child = fork();
    if (child == 0)
        _exit(setgroups((size_t)MIN(count, MAX_GROUPS), groups) < 0 || setgid(user->pw_gid) < 0 ||
              setuid(user->pw_uid) < 0 || access(path, R_OK | W_OK) < 0);
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static char *access_fix(const char *path, const struct stat *node, const char *user)
{
    const struct group *group = getgrgid(node->st_gid);
    if (group && node->st_gid != 0 && (node->st_mode & 0060) == 0060)
        return must_format("run `usermod -aG %s %s`, then log in again or restart the service",
                           group->gr_name, user);
    return must_format(
        "run `setfacl -m u:%s:rw %s`, from the package acl. For the service, the udev rule "
        "60-nnbenchd.rules does that to Arm's node at each boot",
        user, path);
}

static void report_no_access(Check *check, const char *path, const struct stat *node,
                             const char *user)
{
    CLEANUP(free) char *fix = access_fix(path, node, user);
    report_problem(check, fix, "user %s has no permission to open %s (mode %04o, group id %ld)",
                   user, path, (unsigned)node->st_mode & 0777, (long)node->st_gid);
}

static void check_node(Check *check, const char *name)
{
    CLEANUP(free) char *path = device_node_path(check->config->sysfs_root, name);
    struct stat node;
    if (stat(path, &node) < 0) {
        report_problem(check,
                       "in a container, pass the node in; otherwise look for errors in dmesg",
                       "the device node %s is missing", path);
        return;
    }
    const struct passwd *user = getpwuid(geteuid());
    CLEANUP(free)
    char *user_name = user ? must_strdup(user->pw_name) : must_format("%ld", (long)geteuid());
    CLEANUP(close) int opened = open(path, O_RDWR | O_CLOEXEC);
    if (opened >= 0)
        report_ok("user %s can open %s", user_name, path);
    else if (errno == EACCES)
        report_no_access(check, path, &node, user_name);
    else
        report_problem(check,
                       "allow the node in the container or unit, or look for errors in dmesg",
                       "cannot open %s: %s", path, strerror(errno));

    /* That root can open it says nothing about the service. */
    const struct passwd *service = geteuid() == 0 ? getpwnam(SERVICE_USER) : NULL;
    if (service && !user_may_open(path, service))
        report_no_access(check, path, &node, SERVICE_USER);
}

/* A board's display controller may have a render node too, and come first. */
static void check_render_node(Check *check, const char *device)
{
    CLEANUP(globfree) glob_t nodes = find_paths(device, "drm/renderD*");
    CLEANUP(free)
    char *name = must_format("dri/%s", nodes.gl_pathc ? basename(nodes.gl_pathv[0]) : "renderD128");
    check_node(check, name);
}

void check_kernel(Check *check)
{
    const char *sysfs = check->config->sysfs_root;
    CLEANUP(globfree) glob_t arm = find_paths(sysfs, "class/misc/mali[0-9]*");
    CLEANUP(globfree)
    glob_t mesa = find_paths(sysfs, MESA_MALI_PATTERN);
    if (arm.gl_pathc) {
        check->kernel_driver = KERNEL_DRIVER_ARM;
        report_ok("a Mali is here, under Arm's kernel driver");
        check_node(check, basename(arm.gl_pathv[0]));
    } else if (mesa.gl_pathc) {
        check->kernel_driver = KERNEL_DRIVER_MESA;
        report_ok("a Mali is here, under the kernel driver %s",
                  strstr(mesa.gl_pathv[0], "/panthor/") ? "Panthor" : "Panfrost");
        check_render_node(check, mesa.gl_pathv[0]);
    } else if (has_path(check, "bus/platform/drivers/lima/" GPU_DEVICE)) {
        report_problem(check, "use device cpu, or a board with a Mali-T600 or later",
                       "the GPU is a Mali-400 or Mali-450, for which there is no OpenCL");
    } else if (has_path(check, "bus/platform/devices/" GPU_DEVICE) &&
               !has_path(check, "bus/platform/devices/" GPU_DEVICE "/driver")) {
        report_problem(check,
                       "load one (`modprobe panfrost`, panthor or your vendor's mali_kbase), and "
                       "look for errors in dmesg",
                       "the board has a GPU, but no kernel driver has taken it");
    } else {
        report_note("%s shows no Mali", sysfs);
    }
}
