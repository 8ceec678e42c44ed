#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>

#include "base/memory.h"

#define MAX_THREADS 64

typedef struct {
    RangeFunction *body;
    void *context;
    int64_t begin, end;
    pthread_t thread;
    bool started;
} Share;

static void *run_share(void *argument)
{
    Share *share = argument;
    share->body(share->context, share->begin, share->end);
    return NULL;
}

void parallel_for(int threads, int64_t count, RangeFunction *body, void *context)
{
    if (count <= 0)
        return;
    int share_count = (int)CLAMP(MIN(threads, count), 1, MAX_THREADS);
    Share shares[MAX_THREADS];
    for (int i = 0; i < share_count; i++) {
        Share *share = &shares[i];
        *share = (Share){body, context, count * i / share_count, count * (i + 1) / share_count};
        share->started = i > 0 && pthread_create(&share->thread, NULL, run_share, share) == 0;
    }
    for (int i = 0; i < share_count; i++) {
        if (shares[i].started)
            pthread_join(shares[i].thread, NULL);
        else
            run_share(&shares[i]);
    }
}

int usable_cores(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}
