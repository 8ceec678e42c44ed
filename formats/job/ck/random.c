/* An additive generator: each word is the sum of those 31 and 3 places before it. */
#include "formats/job/ck/random.h"

#define SHORT_LAG 3
#define DISCARDED 310

CkRandom ck_random_seeded(int32_t seed)
{
    /* The first three words repeat once before the sums start, so those start from the fourth. */
    CkRandom random = {.recent = {seed ? (uint32_t)seed : 1}, .oldest = SHORT_LAG};
    for (int i = 1; i < CK_RANDOM_LAG; i++)
        random.recent[i] = (uint32_t)(UINT64_C(16807) * random.recent[i - 1] % INT32_MAX);
    for (int i = 0; i < DISCARDED; i++)
        ck_random_next(&random);
    return random;
}

int32_t ck_random_next(CkRandom *random)
{
    int at = random->oldest;
    random->recent[at] +=
        random->recent[at >= SHORT_LAG ? at - SHORT_LAG : at + CK_RANDOM_LAG - SHORT_LAG];
    random->oldest = at + 1 < CK_RANDOM_LAG ? at + 1 : 0;
    return (int32_t)(random->recent[at] >> 1);
}

float ck_random_float(CkRandom *random)
{
    return (float)(ck_random_next(random) % 2000001 - 1000000) / 1e6F;
}

uint8_t ck_random_code(CkRandom *random, int32_t high)
{
    float fraction = (float)((ck_random_next(random) % 1000001) / 1e6);
    return (uint8_t)((float)high * fraction);
}
