#include "daemon/check/findings.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"

__attribute__((format(printf, 2, 0))) static void report(const char *label, const char *format,
                                                         va_list arguments)
{
    printf("%-8s ", label);
    vprintf(format, arguments);
    putchar('\n');
    fflush(stdout);
}

void report_ok(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report("ok", format, arguments);
    va_end(arguments);
}

void report_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report("note", format, arguments);
    va_end(arguments);
}

void report_problem(Check *check, const char *fix, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report("PROBLEM", format, arguments);
    va_end(arguments);
    printf("  fix    %s\n", fix);
    fflush(stdout);
    check->problems++;
}

glob_t find_paths(const char *folder, const char *pattern)
{
    CLEANUP(free) char *path = must_format("%s/%s", folder, pattern);
    glob_t paths = {0};
    glob(path, GLOB_BRACE, NULL, &paths);
    return paths;
}

typedef struct {
    Child *child; /* NULL once it has answered or ended */
    json_t *answer;
    Error *error;
} Question;

static void on_answer(void *owner, json_t *message)
{
    Question *question = owner;
    question->answer = json_incref(message);
    child_dismiss(TAKE(question->child));
}

static void on_end(void *owner, const ChildEnd *end)
{
    Question *question = owner;
    question->child = NULL;
    error_set(question->error, ERROR_DEVICE, "", "the process %s", end->cause);
}

bool ask_child(const Check *check, const char *role, json_t *message, json_t **ret, Error *error)
{
    static const ChildHandlers HANDLERS = {on_answer, on_end};
    Question question = {.error = error};
    if (!child_start(check->children, role, &HANDLERS, &question, &question.child, error)) {
        json_decref(message);
        return false;
    }
    child_send(question.child, message);
    double timeout_s = check->config->device_list_timeout_s;
    double deadline_ms = monotonic_ms() + 1000 * timeout_s;
    while (question.child && monotonic_ms() < deadline_ms)
        children_wait(check->children, deadline_ms, -1);
    if (question.child) {
        child_kill(question.child);
        return fail(error, ERROR_DEVICE, "no answer came within %g s", timeout_s);
    }
    *ret = question.answer;
    return question.answer;
}
