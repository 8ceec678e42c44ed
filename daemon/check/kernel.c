/* The GPU's kernel driver and its device node. The nodes are looked for in the folder `dev` beside
 * sysfs_root, so that one key moves both trees. */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <libgen.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>

#include "daemon/check/findings.h"

#define SERVICE_USER "nnbenchd"
#define MAX_GROUPS 256

/* A platform device is named after its address and its device-tree node. */
#define GPU_DEVICE "*.{gpu,mali}*"

static bool has_path(const Check *check, const char *pattern)
{
    CLEANUP(globfree) glob_t paths = find_paths(check->config->sysfs_root, pattern);
    return paths.gl_pathc > 0;
}

/* By the mode alone: only the kernel can say what an access control list adds. */
static bool mode_admits(const struct stat *node, const struct passwd *user)
{
    gid_t groups[MAX_GROUPS];
    int count = MAX_GROUPS;
    getgrouplist(user->pw_name, user->pw_gid, groups, &count);
    bool in_group = false;
    for (int i = 0; i < MIN(count, MAX_GROUPS); i++)
        in_group |= groups[i] == node->st_gid;
    mode_t needed = node->st_uid == user->pw_uid ? 0600 : in_group ? 0060 : 0006;
    return (node->st_mode & needed) == needed;
}

static char *access_fix(const struct stat *node, const char *user, const char *usual_group)
{
    const struct group *group = getgrgid(node->st_gid);
    if (group && node->st_gid != 0 && (node->st_mode & 0060) == 0060)
        return must_format("run `usermod -aG %s %s`, then log in again or restart the service",
                           group->gr_name, user);
    return must_format("install the udev rule 60-nnbenchd.rules, which gives the node to the group "
                       "%s, run `udevadm trigger`, and put %s in that group",
                       usual_group, user);
}

static void report_no_access(Check *check, const char *path, const struct stat *node,
                             const char *user, const char *usual_group)
{
    CLEANUP(free) char *fix = access_fix(node, user, usual_group);
    report_problem(check, fix, "user %s has no permission to open %s (mode %04o, group id %ld)",
                   user, path, (unsigned)node->st_mode & 0777, (long)node->st_gid);
}

static void check_node(Check *check, const char *name, const char *usual_group)
{
    CLEANUP(free) char *sysfs = must_strdup(check->config->sysfs_root);
    const char *parent = dirname(sysfs);
    CLEANUP(free) char *path = must_format("%s/dev/%s", strcmp(parent, "/") ? parent : "", name);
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
        report_no_access(check, path, &node, user_name, usual_group);
    else
        report_problem(check,
                       "allow the node in the container or unit, or look for errors in dmesg",
                       "cannot open %s: %s", path, strerror(errno));

    /* That root can open it says nothing about the service. */
    const struct passwd *service = geteuid() == 0 ? getpwnam(SERVICE_USER) : NULL;
    if (service && !mode_admits(&node, service))
        report_no_access(check, path, &node, SERVICE_USER, usual_group);
}

/* A board's display controller may have a render node too, and come first. */
static void check_render_node(Check *check, const char *device)
{
    CLEANUP(globfree) glob_t nodes = find_paths(device, "drm/renderD*");
    CLEANUP(free)
    char *name = must_format("dri/%s", nodes.gl_pathc ? basename(nodes.gl_pathv[0]) : "renderD128");
    check_node(check, name, "render");
}

void check_kernel(Check *check)
{
    const char *sysfs = check->config->sysfs_root;
    CLEANUP(globfree) glob_t arm = find_paths(sysfs, "class/misc/mali[0-9]*");
    CLEANUP(globfree)
    glob_t mesa = find_paths(sysfs, "bus/platform/drivers/{panfrost,panthor}/" GPU_DEVICE);
    if (arm.gl_pathc) {
        check->kernel_driver = KERNEL_DRIVER_ARM;
        report_ok("a Mali is here, under Arm's kernel driver");
        check_node(check, basename(arm.gl_pathv[0]), "video");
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
