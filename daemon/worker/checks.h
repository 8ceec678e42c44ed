/* The ways to check a side against the reference. Each returns false only if it could not be
 * carried out: a wrong output is a finding. */
#pragma once

#include "daemon/worker/side.h"

/* About the first wrong tensor, or else the one that came nearest to its tolerance. */
typedef struct {
    bool wrong;
    const char *layer; /* borrowed from the graph; NULL if none can be named */
    double max_abs_error;
    double tolerance; /* of the first wrong element, or else of the one with the largest error */
    double closeness; /* the largest share of its bound that any error takes */
    char detail[1024];
} Finding;

/* Compares one tensor, and makes it the finding if it is wrong or the nearest so far. */
void finding_compare(Finding *finding, const Tensor *tensor, const Expected *expected,
                     double tolerance, const void *actual);

/* What a whole run of the reference gives. */
bool expected_outputs(Worker *worker, const Side *side, Outputs *ret, Error *error);

/* The outputs, against those of a whole run of the reference. */
bool check_outputs(Worker *worker, const Side *side, Finding *ret, Error *error);

/* Each step in turn, with the reference given the device's own inputs to it, so that rounding does
 * not add up and a final softmax hides nothing. */
bool check_steps(Worker *worker, const Side *side, Finding *ret, Error *error);

/* An infinity in an output is deliberate only if the job brought one with it. */
void check_overflow(const Side *side, Finding *finding);
