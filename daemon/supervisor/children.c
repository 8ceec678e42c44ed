#include "daemon/supervisor/children.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/queue.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/json_print.h"
#include "base/log.h"
#include "daemon/protocol.h"

#define EXIT_GRACE_MS 3000

/* A process that is stuck inside a driver cannot even be killed. */
#define REAP_GRACE_MS 1000

/* This very binary, even if an upgrade has since replaced its file. */
#define OWN_BINARY "/proc/self/exe"

/* A program to start children through, for an emulator that exec does not reach. */
#define LAUNCHER_VARIABLE "NNBENCHD_LAUNCHER"

struct Child {
    Children *children;
    pid_t pid;
    int socket; /* -1 once the child has closed its end */
    Buffer input, output;
    size_t output_sent;
    bool left_unread;
    double kill_at_ms;
    const ChildHandlers *handlers; /* NULL once dismissed */
    void *owner;
    LIST_ENTRY(Child) link;
};

struct Children {
    int epoll, signals;
    LIST_HEAD(, Child) all;
};

int timeout_until(double deadline_ms)
{
    double left_ms = ceil(deadline_ms - monotonic_ms());
    return left_ms == INFINITY ? -1 : (int)CLAMP(left_ms, 0, INT_MAX);
}

bool children_open(Children **ret, Error *error)
{
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGCHLD);
    sigprocmask(SIG_BLOCK, &mask, NULL);
    signal(SIGCHLD, SIG_DFL); /* an inherited SIG_IGN would discard exit statuses */

    CLEANUP(children_free) Children *children = must_calloc(1, sizeof *children);
    children->epoll = epoll_create1(EPOLL_CLOEXEC);
    children->signals = signalfd(-1, &mask, SFD_CLOEXEC | SFD_NONBLOCK);
    struct epoll_event readable = {.events = EPOLLIN};
    if (epoll_ctl(children->epoll, EPOLL_CTL_ADD, children->signals, &readable) < 0)
        return fail_errno(error, "cannot watch child processes");
    *ret = TAKE(children);
    return true;
}

static void close_socket(Child *child)
{
    if (child->socket >= 0) {
        epoll_ctl(child->children->epoll, EPOLL_CTL_DEL, child->socket, NULL);
        close(child->socket);
    }
    child->socket = -1;
    child->left_unread |= child->output.size > 0;
    buffer_done(&child->output);
    child->kill_at_ms = fmin(child->kill_at_ms, monotonic_ms() + EXIT_GRACE_MS);
}

static void child_free(Child *child)
{
    close_socket(child);
    LIST_REMOVE(child, link);
    buffer_done(&child->input);
    free(child);
}

void children_free(Children *children)
{
    if (!children)
        return;
    Child *child, *next;
    LIST_FOREACH(child, &children->all, link)
    {
        child_dismiss(child);
    }
    double deadline_ms = monotonic_ms() + EXIT_GRACE_MS + REAP_GRACE_MS;
    while (!LIST_EMPTY(&children->all) && monotonic_ms() < deadline_ms)
        children_wait(children, deadline_ms, -1);
    for (child = LIST_FIRST(&children->all); child; child = next) {
        next = LIST_NEXT(child, link);
        child_free(child);
    }
    close_at_exit(&children->epoll);
    close_at_exit(&children->signals);
    free(children);
}

/* The child gets a process group of its own: a terminal's Ctrl-C must reach only the supervisor,
 * and a kill must reach the compilers that a driver starts. */
static int spawn(const char *role, int socket, pid_t *ret_pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, socket, CHILD_SOCKET);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);

    char path[PATH_MAX] = "";
    char *launcher = getenv(LAUNCHER_VARIABLE);
    bool launched = launcher && *launcher && readlink(OWN_BINARY, path, sizeof path - 1) > 0;
    char *words[] = {launcher, launched ? path : program_invocation_name, "--child", (char *)role,
                     NULL};
    int status = posix_spawnp(ret_pid, launched ? launcher : OWN_BINARY, &actions, &attributes,
                              words + !launched, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return status;
}

static void watch(Child *child, int operation)
{
    struct epoll_event event = {.events = EPOLLIN | (child->output.size ? EPOLLOUT : 0),
                                .data.ptr = child};
    epoll_ctl(child->children->epoll, operation, child->socket, &event);
}

bool child_start(Children *children, const char *role, const ChildHandlers *handlers, void *owner,
                 Child **ret, Error *error)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) < 0)
        return fail_errno(error, "cannot start a child process");
    pid_t pid;
    int status = spawn(role, sockets[1], &pid);
    close(sockets[1]);
    if (status != 0) {
        close(sockets[0]);
        return fail(error, ERROR_NO_MEMORY, "cannot start a child process: %s", strerror(status));
    }
    Child *child = must_calloc(1, sizeof *child);
    *child = (Child){.children = children,
                     .pid = pid,
                     .socket = sockets[0],
                     .kill_at_ms = INFINITY,
                     .handlers = handlers,
                     .owner = owner};
    LIST_INSERT_HEAD(&children->all, child, link);
    watch(child, EPOLL_CTL_ADD);
    *ret = child;
    return true;
}

pid_t child_pid(const Child *child)
{
    return child->pid;
}

static void flush_output(Child *child)
{
    while (child->output_sent < child->output.size) {
        ssize_t count = send(child->socket, child->output.bytes + child->output_sent,
                             child->output.size - child->output_sent, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (count < 0 && errno == EAGAIN)
            break;
        child->left_unread |= count < 0;
        child->output_sent = count < 0 ? child->output.size : child->output_sent + count;
    }
    if (child->output_sent == child->output.size) {
        buffer_done(&child->output);
        child->output_sent = 0;
    }
    watch(child, EPOLL_CTL_MOD);
}

void child_send_text(Child *child, const char *text)
{
    if (child->socket < 0) {
        child->left_unread = true;
        return;
    }
    message_frame(&child->output, text);
    flush_output(child);
}

void child_send(Child *child, json_t *message)
{
    CLEANUP(free) char *text = json_print(message);
    json_decref(message);
    child_send_text(child, text);
}

void child_ask_to_exit(Child *child)
{
    if (child->socket >= 0)
        shutdown(child->socket, SHUT_WR);
    child->kill_at_ms = fmin(child->kill_at_ms, monotonic_ms() + EXIT_GRACE_MS);
}

void child_dismiss(Child *child)
{
    child->handlers = NULL;
    child_ask_to_exit(child);
}

static void send_kill(Child *child)
{
    kill(-child->pid, SIGKILL);
    kill(child->pid, SIGKILL);
    child->kill_at_ms = INFINITY;
}

void child_kill(Child *child)
{
    child->handlers = NULL;
    send_kill(child);
}

static void deliver_messages(Child *child)
{
    for (;;) {
        CLEANUP(json_decref) json_t *message = NULL;
        Error error;
        if (!message_unframe(&child->input, &message, &error)) {
            log_error("child %ld: %s", (long)child->pid, error.detail);
            close_socket(child);
            send_kill(child);
        }
        if (!message)
            return;
        if (child->handlers)
            child->handlers->on_message(child->owner, message);
    }
}

/* False once there is nothing more to read for now. */
static bool read_input(Child *child)
{
    char bytes[64 << 10];
    if (child->socket < 0)
        return false;
    ssize_t count = recv(child->socket, bytes, sizeof bytes, MSG_DONTWAIT);
    if (count > 0) {
        buffer_add(&child->input, bytes, count);
        deliver_messages(child);
    } else if (count == 0 || errno != EAGAIN) {
        /* A Unix socket is reset when its peer closes with bytes unread. */
        child->left_unread |= count < 0;
        close_socket(child);
    }
    return count > 0;
}

static bool is_fault(int signal)
{
    return signal == SIGSEGV || signal == SIGABRT || signal == SIGBUS || signal == SIGILL ||
           signal == SIGFPE || signal == SIGTRAP;
}

static void report_end(Child *child, int status)
{
    while (read_input(child))
        continue;
    ChildEnd end = {.left_unread = child->left_unread};
    end.ran_out_of_memory = WIFEXITED(status) && WEXITSTATUS(status) == EXIT_OUT_OF_MEMORY;
    end.crashed = WIFSIGNALED(status) ? is_fault(WTERMSIG(status)) : !end.ran_out_of_memory;
    if (end.ran_out_of_memory)
        snprintf(end.cause, sizeof end.cause, "ran out of memory");
    else if (WIFSIGNALED(status))
        snprintf(end.cause, sizeof end.cause, "was killed by signal %d (%s)", WTERMSIG(status),
                 strsignal(WTERMSIG(status)));
    else
        snprintf(end.cause, sizeof end.cause, "exited with status %d", WEXITSTATUS(status));
    if (child->handlers)
        child->handlers->on_end(child->owner, &end);
}

static void reap(Children *children)
{
    struct signalfd_siginfo signal;
    while (read(children->signals, &signal, sizeof signal) > 0)
        continue;
    /* Any process at all: as a container's first process, we inherit orphans too. */
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        Child *child = LIST_FIRST(&children->all);
        while (child && child->pid != pid)
            child = LIST_NEXT(child, link);
        if (child) {
            report_end(child, status);
            child_free(child);
        }
    }
}

int children_descriptor(const Children *children)
{
    return children->epoll;
}

double children_deadline_ms(const Children *children)
{
    double deadline_ms = INFINITY;
    const Child *child;
    LIST_FOREACH(child, &children->all, link)
    {
        deadline_ms = fmin(deadline_ms, child->kill_at_ms);
    }
    return deadline_ms;
}

void children_run(Children *children)
{
    struct epoll_event events[16];
    int count = epoll_wait(children->epoll, events, COUNT_OF(events), 0);
    bool signalled = false;
    for (int i = 0; i < count; i++) {
        Child *child = events[i].data.ptr;
        signalled |= !child;
        if (child && child->socket >= 0 && (events[i].events & EPOLLOUT))
            flush_output(child);
        if (child)
            read_input(child);
    }
    if (signalled)
        reap(children);
    Child *child;
    LIST_FOREACH(child, &children->all, link)
    {
        if (child->kill_at_ms <= monotonic_ms())
            send_kill(child);
    }
}

bool children_wait(Children *children, double deadline_ms, int interrupt)
{
    struct pollfd watched[] = {{children->epoll, POLLIN}, {interrupt, POLLIN}};
    poll(watched, COUNT_OF(watched),
         timeout_until(fmin(deadline_ms, children_deadline_ms(children))));
    children_run(children);
    return !watched[1].revents;
}

bool child_settle_in(void)
{
    /* The socket's end would stop a child too, but not one that hangs in a driver. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    struct ucred parent;
    socklen_t size = sizeof parent;
    if (getsockopt(CHILD_SOCKET, SOL_SOCKET, SO_PEERCRED, &parent, &size) < 0 ||
        parent.pid != getppid())
        return false;
    prctl(PR_SET_NAME, "nnbenchd-child");
    fcntl(CHILD_SOCKET, F_SETFD, FD_CLOEXEC);
    signal(SIGTTOU, SIG_IGN); /* it logs to the terminal from a background group */

    /* When memory runs out, the kernel should pick a child and not the supervisor. */
    CLEANUP(close) int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (score >= 0)
        dprintf(score, "1000");
    return true;
}
