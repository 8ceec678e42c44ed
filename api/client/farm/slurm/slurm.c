#include "api/client/farm/slurm/slurm.h"

#include <errno.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "api/client/connection/client.h"
#include "base/file.h"

/* Free text is in the last column, and this sets a row apart from the lines of that text. */
#define ROW_MARK "row|"

static char *read_back(int descriptor)
{
    Buffer text = {0};
    char block[4096];
    lseek(descriptor, 0, SEEK_SET);
    for (ssize_t size; (size = read(descriptor, block, sizeof block)) > 0;)
        buffer_add(&text, block, (size_t)size);
    while (text.size && text.bytes[text.size - 1] == '\n')
        text.bytes[--text.size] = '\0';
    return buffer_take(&text);
}

static char **filtered_environment(void)
{
    char **kept = NULL;
    size_t count = 0;
    for (char **variable = environ; *variable; variable++)
        if (strncmp(*variable, "NNBENCH_", strlen("NNBENCH_")) != 0)
            *APPEND(kept, count) = *variable;
    *APPEND(kept, count) = NULL;
    return kept;
}

static bool run_to_end(const char *const *words, const int streams[3], int *ret_status,
                       Error *error)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < 3; i++)
        posix_spawn_file_actions_adddup2(&actions, streams[i], i);
    CLEANUP(free) char **environment = filtered_environment();
    pid_t child;
    int problem = posix_spawnp(&child, words[0], &actions, NULL, (char *const *)words, environment);
    posix_spawn_file_actions_destroy(&actions);
    if (problem)
        return fail(error, ERROR_DAEMON, "cannot run %s: %s%s", words[0], strerror(problem),
                    problem == ENOENT ? "; it is in the package slurm-client" : "");
    while (waitpid(child, ret_status, 0) < 0)
        if (errno != EINTR)
            return fail_errno(error, "cannot wait for %s", words[0]);
    return true;
}

/* Its streams are files in memory, which unlike pipes never block. */
bool slurm_call(const char *const *words, const char *input, char **ret_output, Error *error)
{
    CLEANUP(close) int in = memfd_create("in", MFD_CLOEXEC);
    CLEANUP(close) int out = memfd_create("out", MFD_CLOEXEC);
    CLEANUP(close) int errors = memfd_create("errors", MFD_CLOEXEC);
    if (in < 0 || out < 0 || errors < 0)
        return fail_errno(error, "cannot run %s", words[0]);
    if (input && !write_all(in, input, strlen(input), error))
        return false;
    lseek(in, 0, SEEK_SET);
    int status;
    if (!run_to_end(words, (int[]){in, out, errors}, &status, error))
        return false;
    if (status != 0) {
        CLEANUP(free) char *complaint = read_back(errors);
        for (char *end; (end = strchr(complaint, '\n'));)
            *end = ' ';
        return fail(error, ERROR_DAEMON, "%s failed: %s", words[0], complaint);
    }
    if (ret_output)
        *ret_output = read_back(out);
    return true;
}

static bool read_rows(const char *const *words, const char *const *columns, json_t **ret,
                      Error *error)
{
    CLEANUP(free) char *output = NULL;
    if (!slurm_call(words, NULL, &output, error))
        return false;
    *ret = json_array();
    for (char *rest = output, *line; (line = strsep(&rest, "\n"));) {
        if (strncmp(line, ROW_MARK, strlen(ROW_MARK)) != 0)
            continue;
        line += strlen(ROW_MARK);
        json_t *row = json_object();
        for (const char *const *column = columns; *column; column++) {
            const char *value = (column[1] ? strsep(&line, "|") : line) ?: "";
            json_object_set_new(row, *column, json_text(strcmp(value, "(null)") == 0 ? "" : value));
        }
        json_array_append_new(*ret, row);
    }
    return true;
}

bool slurm_nodes(const char *option, json_t **ret, Error *error)
{
    static const char FORMAT[] = "--format=" ROW_MARK "%N|%T|%P|%f|%E";
    static const char *const COLUMNS[] = {"name", "state", "partition", "features", "reason", NULL};
    if (!read_rows((const char *[]){"sinfo", "--noheader", "--Node", FORMAT, option, NULL}, COLUMNS,
                   ret, error))
        return false;
    size_t index;
    json_t *node;
    json_array_foreach (*ret, index, node) {
        CLEANUP(free) char *features = must_strdup(json_get_string(node, "features"));
        for (char *comma; (comma = strchr(features, ','));)
            *comma = ' ';
        json_object_set_new(node, "features", json_text(features));
    }
    return true;
}

bool slurm_tasks(const char *job_name, json_t **ret, Error *error)
{
    static const char FORMAT[] = "--format=" ROW_MARK "%i|%T|%N|%r|%k";
    static const char *const COLUMNS[] = {"id", "state", "node", "reason", "comment", NULL};
    return read_rows((const char *[]){"squeue", "--noheader", "--array", "--all", "--states=all",
                                      "--name", job_name, FORMAT, NULL},
                     COLUMNS, ret, error);
}
