#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>

#include "daemon/board/board.h"
#include "daemon/board/sysfs.h"

static json_t *board_model(const char *sysfs_root)
{
    json_t *model = sysfs_text(sysfs_root, "firmware/devicetree/base/model");
    return json_is_null(model) ? sysfs_text(sysfs_root, "class/dmi/id/product_name") : model;
}

/* 64-bit ARM kernels give no name; there the board's says what the CPU is. */
static json_t *cpu_model(void)
{
    FILE *file = fopen("/proc/cpuinfo", "re");
    if (!file)
        return json_null();
    char line[512], name[256];
    bool found = false;
    while (!found && fgets(line, sizeof line, file))
        found = sscanf(line, "model name : %255[^\n]", name) == 1;
    fclose(file);
    return json_text(found ? name : NULL);
}

json_t *board_identity(const char *sysfs_root)
{
    struct utsname system = {0};
    uname(&system);
    return json_pack("{s:o, s:o, s:o, s:o, s:o}", "host", json_text(system.nodename), "board",
                     board_model(sysfs_root), "cpu", cpu_model(), "architecture",
                     json_text(system.machine), "kernel", json_text(system.release));
}
