/* Times CLBlast's SGEMM and the driver's own copy, as nnbenchd times a job: from the enqueue to the
 * end of the wait, with the data already on the device.
 *
 * Usage: opencl_peer DEVICE_NAME [gemm:M:N:K | copy:BYTES]...
 * Prints the median in milliseconds for each argument; for gemm, the best of the settings below and
 * then the default's. */
#include <clblast_c.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"

#define MAX_SAMPLES 200
#define MAX_CASES 64

static const char *INDIRECT_NAMES[] = {"GEMMK", "KREG",  "KWG",   "KWI", "MDIMA", "MDIMC",
                                       "MWG",   "NDIMB", "NDIMC", "NWG", "SA",    "SB",
                                       "STRM",  "STRN",  "VWM",   "VWN"};
static const size_t INDIRECT[][COUNT_OF(INDIRECT_NAMES)] = {
    {0, 1, 32, 2, 16, 16, 128, 16, 16, 128, 1, 1, 1, 1, 4, 4},
    {0, 1, 16, 2, 32, 16, 128, 32, 16, 128, 1, 1, 1, 1, 4, 4},
    {0, 1, 16, 8, 16, 8, 128, 32, 16, 128, 1, 1, 1, 1, 4, 4},
    {0, 1, 16, 2, 16, 16, 128, 8, 8, 64, 1, 1, 1, 1, 4, 4},
    {0, 1, 32, 2, 16, 16, 128, 16, 16, 64, 1, 1, 1, 1, 4, 4},
    {0, 1, 32, 2, 16, 16, 64, 8, 8, 64, 1, 1, 0, 0, 4, 4},
    {0, 1, 16, 8, 8, 8, 64, 16, 8, 64, 1, 1, 1, 1, 4, 4},
};
static const char *DIRECT_NAMES[] = {"KWID", "MDIMAD", "MDIMCD", "NDIMBD", "NDIMCD",
                                     "PADA", "PADB",   "VWMD",   "VWND",   "WGD"};
static const size_t DIRECT[][COUNT_OF(DIRECT_NAMES)] = {
    {2, 8, 8, 8, 8, 1, 1, 4, 2, 32},     {8, 16, 16, 16, 16, 1, 1, 2, 2, 32},
    {2, 8, 8, 8, 8, 1, 1, 1, 1, 16},     {16, 16, 8, 16, 16, 1, 1, 2, 2, 32},
    {8, 16, 16, 16, 16, 1, 1, 4, 4, 64},
};

typedef struct {
    cl_device_id device;
    cl_context context;
    cl_command_queue queue;
} Peer;

typedef struct {
    size_t m, n, k, copy_bytes;
    cl_mem a, b, c, temporary;
    CLBlastTranspose b_order;
    double best_ms, default_ms;
} Case;

static bool open_peer(const char *name, Peer *ret)
{
    cl_platform_id platforms[16];
    cl_uint platform_count = 0;
    clGetPlatformIDs(COUNT_OF(platforms), platforms, &platform_count);
    for (cl_uint i = 0; i < MIN(platform_count, COUNT_OF(platforms)); i++) {
        char found[256] = "";
        if (clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, 1, &ret->device, NULL) != CL_SUCCESS)
            continue;
        clGetDeviceInfo(ret->device, CL_DEVICE_NAME, sizeof found - 1, found, NULL);
        if (!strstr(found, name))
            continue;
        ret->context = clCreateContext(NULL, 1, &ret->device, NULL, NULL, NULL);
        ret->queue = clCreateCommandQueue(ret->context, ret->device, 0, NULL);
        return ret->queue;
    }
    return false;
}

/* Zeros would run cooler, and so faster, than real data. */
static cl_mem random_buffer(const Peer *peer, size_t count)
{
    CLEANUP(free) float *values = must_calloc(count, sizeof(float));
    for (size_t i = 0; i < count; i++)
        values[i] = (float)((uint32_t)(i * 2654435761U) >> 8) * 0x1p-23F - 1;
    return clCreateBuffer(peer->context, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR,
                          count * sizeof(float), values, NULL);
}

static bool run_once(Peer *peer, const Case *work)
{
    int status = work->copy_bytes
                     ? clEnqueueCopyBuffer(peer->queue, work->a, work->b, 0, 0, work->copy_bytes, 0,
                                           NULL, NULL)
                     : CLBlastSgemmWithTempBuffer(
                           CLBlastLayoutRowMajor, CLBlastTransposeNo, work->b_order, work->m,
                           work->n, work->k, 1, work->a, 0, work->k, work->b, 0,
                           work->b_order == CLBlastTransposeNo ? work->n : work->k, 0, work->c, 0,
                           work->n, &peer->queue, NULL, work->temporary);
    return clFinish(peer->queue) == CL_SUCCESS && status == 0;
}

static int ascending(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double median_ms(Peer *peer, const Case *work)
{
    if (!run_once(peer, work))
        return INFINITY;
    double samples[MAX_SAMPLES], deadline_ms = monotonic_ms() + 40;
    int count = 0;
    while (count < 9 || (count < MAX_SAMPLES && monotonic_ms() < deadline_ms)) {
        double start_ms = monotonic_ms();
        run_once(peer, work);
        samples[count++] = monotonic_ms() - start_ms;
    }
    qsort(samples, count, sizeof(double), ascending);
    return samples[count / 2];
}

/* nnbenchd repacks its weights beforehand, so CLBlast gets them in whichever order it prefers. */
static void time_products(Peer *peer, Case *cases, int count)
{
    for (Case *work = cases; work < cases + count; work++) {
        for (int transposed = 0; transposed < 2 && !work->copy_bytes; transposed++) {
            work->b_order = transposed ? CLBlastTransposeYes : CLBlastTransposeNo;
            work->best_ms = fmin(work->best_ms, median_ms(peer, work));
        }
    }
}

static void use_setting(const Peer *peer, const char *kernel, const char **names, size_t count,
                        const size_t *values, size_t smallest_indirect)
{
    CLBlastOverrideParameters(peer->device, kernel, CLBlastPrecisionSingle, count, names, values);
    CLBlastOverrideParameters(peer->device, "GemmRoutine", CLBlastPrecisionSingle, 1,
                              (const char *[]){"XGEMM_MIN_INDIRECT_SIZE"}, &smallest_indirect);
    CLBlastClearCache();
}

static Case prepare(Peer *peer, const char *argument)
{
    Case work = {.best_ms = INFINITY};
    char *rest;
    if (strncmp(argument, "copy:", 5) == 0) {
        work.copy_bytes = strtoull(argument + 5, NULL, 10);
        work.a = random_buffer(peer, DIV_UP(work.copy_bytes, 4));
        work.b = clCreateBuffer(peer->context, CL_MEM_READ_WRITE, work.copy_bytes, NULL, NULL);
        work.best_ms = median_ms(peer, &work);
        clReleaseMemObject(work.a);
        clReleaseMemObject(work.b);
        return work;
    }
    work.m = strtoull(argument + strlen("gemm:"), &rest, 10);
    work.n = strtoull(rest + 1, &rest, 10);
    work.k = strtoull(rest + 1, NULL, 10);
    work.a = random_buffer(peer, work.m * work.k);
    work.b = random_buffer(peer, work.k * work.n);
    work.c = random_buffer(peer, work.m * work.n);
    size_t m = work.m + 128, n = work.n + 128, k = work.k + 128;
    work.temporary = random_buffer(peer, m * k + k * n + m * n);
    return work;
}

int main(int argc, char **argv)
{
    Peer peer;
    if (argc < 3 || argc - 2 > MAX_CASES || !open_peer(argv[1], &peer)) {
        fputs("usage: opencl_peer DEVICE_NAME [gemm:M:N:K | copy:BYTES]...\n", stderr);
        return 2;
    }
    Case cases[MAX_CASES];
    int count = argc - 2;
    for (int i = 0; i < count; i++)
        cases[i] = prepare(&peer, argv[i + 2]);
    time_products(&peer, cases, count);
    for (int i = 0; i < count; i++)
        cases[i].default_ms = cases[i].best_ms;
    for (size_t i = 0; i < COUNT_OF(INDIRECT); i++) {
        use_setting(&peer, "Xgemm", INDIRECT_NAMES, COUNT_OF(INDIRECT_NAMES), INDIRECT[i], 1);
        time_products(&peer, cases, count);
    }
    for (size_t i = 0; i < COUNT_OF(DIRECT); i++) {
        use_setting(&peer, "XgemmDirect", DIRECT_NAMES, COUNT_OF(DIRECT_NAMES), DIRECT[i], 4096);
        time_products(&peer, cases, count);
    }
    for (int i = 0; i < count; i++)
        printf("%.6f %.6f\n", cases[i].best_ms, cases[i].default_ms);
    return 0;
}
