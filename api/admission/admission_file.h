/* Admissions on their way from a child to the store. A request can be tens of megabytes, so each of
 * its texts has a line of its own, which the supervisor need not parse. */
#pragma once

#include <stdio.h>

#include "store/jobs/jobs.h"

/* Adds an admission of admit.h, and gives the bytes that it took. */
bool admission_write(FILE *file, const json_t *admission, size_t *ret_bytes, Error *error);

/* Start from {0}. `job` is valid until the next read. */
typedef struct {
    NewJob job;
    json_t *admission;
    char *lines[4];
    size_t rooms[4];
} AdmissionReader;

bool admission_read(FILE *file, AdmissionReader *reader, Error *error);
void admission_reader_done_at_exit(AdmissionReader *reader);
