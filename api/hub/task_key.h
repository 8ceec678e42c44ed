/* A farm task submits each job with the Idempotency-Key "task:KEY@ATTEMPT". The hub keeps one
 * result for each KEY, whichever board and attempt it comes from, and by whichever way. */
#pragma once

#define TASK_KEY_PREFIX "task:"
#define TASK_ATTEMPT_MARK '@'
