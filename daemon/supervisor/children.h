/* Child processes, and messages to and from them without blocking. See daemon/protocol.h. */
#pragma once

#include <sys/types.h>

#include "base/json.h"

typedef struct Children Children;
typedef struct Child Child;

typedef struct {
    char cause[96];   /* such as "was killed by signal 11 (Segmentation fault)" */
    bool left_unread; /* it had not read all that it was sent */
    bool ran_out_of_memory;
    bool crashed; /* by its own doing, rather than by another's signal or for want of memory */
} ChildEnd;

typedef struct {
    void (*on_message)(void *owner, json_t *message);
    /* After its last message. The Child is no longer valid once this returns. */
    void (*on_end)(void *owner, const ChildEnd *end);
} ChildHandlers;

/* Takes over SIGCHLD. */
bool children_open(Children **ret, Error *error);

/* Dismisses those that are left, and waits for them. */
void children_free(Children *children);
DEFINE_CLEANUP(Children, children_free)

/* Wait for one of these, then call children_run. */
int children_descriptor(const Children *children);
double children_deadline_ms(const Children *children);
void children_run(Children *children);

/* Does all that for at most one event. False if `interrupt` (a descriptor, or -1) is readable. */
bool children_wait(Children *children, double deadline_ms, int interrupt);

/* For poll: -1 for INFINITY. */
int timeout_until(double deadline_ms);

bool child_start(Children *children, const char *role, const ChildHandlers *handlers, void *owner,
                 Child **ret, Error *error);
pid_t child_pid(const Child *child);

/* The first takes over the message. A child that cannot be reached is about to end. */
void child_send(Child *child, json_t *message);
void child_send_text(Child *child, const char *text);

/* Ends its input, so that it exits; it is killed if that takes more than a few seconds. */
void child_ask_to_exit(Child *child);

/* After either of these its owner hears no more of it, and must forget it. */
void child_dismiss(Child *child);
void child_kill(Child *child);

/* The first thing that a child does. False if it has no living parent on CHILD_SOCKET. */
bool child_settle_in(void);
