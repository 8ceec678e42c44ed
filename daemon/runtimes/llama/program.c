#include "daemon/runtimes/llama/program.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define MAX_OUTPUT_BYTES (64u << 20)
#define KEPT_LOG_BYTES 1000
#define WATCH_INTERVAL_MS 100
#define EXIT_NOT_STARTED 127

enum { OUTPUT, LOG, STREAM_COUNT };

typedef struct {
    pid_t pid; /* 0 once it has been waited for */
    struct pollfd streams[STREAM_COUNT];
    Buffer text[STREAM_COUNT];
} Process;

static void process_done_at_exit(Process *process)
{
    if (process->pid > 0) {
        kill(process->pid, SIGKILL);
        waitpid(process->pid, NULL, 0);
    }
    for (int i = 0; i < STREAM_COUNT; i++) {
        close_at_exit(&process->streams[i].fd);
        buffer_done(&process->text[i]);
    }
}

/* posix_spawn could not ask that the program die with a worker that is killed alone. */
static _Noreturn void become(const char *const *words, pid_t parent, int output, int log)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGPIPE, SIG_DFL);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    if (getppid() == parent && dup2(output, STDOUT_FILENO) >= 0 && dup2(log, STDERR_FILENO) >= 0)
        execvp(words[0], (char *const *)words);
    dprintf(log, "%s", strerror(errno));
    _exit(EXIT_NOT_STARTED);
}

/* Gives the end to write to, or -1. */
static int open_stream(struct pollfd *stream)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    stream->fd = ends[0];
    return ends[1];
}

static bool start(Process *process, const char *const *words, Error *error)
{
    CLEANUP(close) int output = open_stream(&process->streams[OUTPUT]);
    CLEANUP(close) int log = open_stream(&process->streams[LOG]);
    pid_t parent = getpid();
    process->pid = output < 0 || log < 0 ? -1 : fork();
    if (process->pid == 0)
        become(words, parent, output, log);
    return process->pid > 0 || fail_errno(error, "cannot start %s", words[0]);
}

static void read_streams(Process *process)
{
    if (poll(process->streams, STREAM_COUNT, WATCH_INTERVAL_MS) <= 0)
        return;
    for (int i = 0; i < STREAM_COUNT; i++) {
        struct pollfd *stream = &process->streams[i];
        if (!stream->revents)
            continue;
        char block[1 << 16];
        ssize_t size = read(stream->fd, block, sizeof block);
        if (size > 0) {
            buffer_add(&process->text[i], block, (size_t)size);
        } else if (size == 0 || errno != EINTR) {
            close(stream->fd);
            stream->fd = -1;
        }
    }
    Buffer *log = &process->text[LOG];
    if (log->size > KEPT_LOG_BYTES)
        buffer_consume(log, log->size - KEPT_LOG_BYTES);
}

static char *trimmed_log(const Process *process)
{
    const Buffer *log = &process->text[LOG];
    size_t size = log->size;
    while (size && log->bytes[size - 1] == '\n')
        size--;
    return must_format("%.*s", (int)size, log->bytes ?: "");
}

static bool check_end(const char *name, int status, const char *log, Error *error)
{
    const char *colon = *log ? ": " : "";
    if (WIFSIGNALED(status))
        return fail(error, ERROR_DEVICE, "%s was killed by signal %d (%s)%s%s", name,
                    WTERMSIG(status), strsignal(WTERMSIG(status)), colon, log);
    if (WEXITSTATUS(status) == EXIT_NOT_STARTED)
        return fail(error, ERROR_DEVICE, "cannot run %s%s%s", name, colon, log);
    return WEXITSTATUS(status) == 0 || fail(error, ERROR_DEVICE, "%s exited with status %d%s%s",
                                            name, WEXITSTATUS(status), colon, log);
}

bool program_run(const ProgramCall *call, Buffer *ret_output, Error *error)
{
    CLEANUP(process_done) Process process = {.streams = {{-1, POLLIN}, {-1, POLLIN}}};
    if (!start(&process, call->words, error))
        return false;
    while (process.streams[OUTPUT].fd >= 0 || process.streams[LOG].fd >= 0) {
        read_streams(&process);
        if (process.text[OUTPUT].size > MAX_OUTPUT_BYTES)
            return fail(error, ERROR_DEVICE, "%s printed more than %u MiB", call->words[0],
                        MAX_OUTPUT_BYTES >> 20);
        CLEANUP(free) char *log = trimmed_log(&process);
        const char *newline = strrchr(log, '\n');
        if (call->watch && !call->watch(call->context, newline ? newline + 1 : log, error))
            return false;
    }
    int status;
    while (waitpid(process.pid, &status, 0) < 0)
        if (errno != EINTR)
            return fail_errno(error, "cannot wait for %s", call->words[0]);
    process.pid = 0;
    CLEANUP(free) char *log = trimmed_log(&process);
    if (!check_end(call->words[0], status, log, error))
        return false;
    *ret_output = process.text[OUTPUT];
    process.text[OUTPUT] = (Buffer){0};
    return true;
}
