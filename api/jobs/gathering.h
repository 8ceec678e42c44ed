/* Reads many jobs for compare/, a slice at a time and within the budget. */
#pragma once

#include "api/http/request.h"
#include "compare/gate.h"
#include "store/search/search.h"

/* The newest jobs that match: all of a suite, and otherwise those that have run. */
typedef struct {
    JobFilter filter;
    int limit;        /* 0 for a side that is not used */
    json_t *jobs;     /* their outlines, oldest first */
    json_t *subject;  /* from gathering_load_subject, or NULL */
    bool shares_name; /* only jobs with the name of the first side's subject */
    int64_t before;
    bool is_whole;
} GatheredSide;

/* Makes the answer from the two sides. It may run on another thread. */
typedef bool Judge(const GatheredSide *sides, const GateRules *rules, json_t **ret, Error *error);

/* Sets the request's state, and gives its two sides to fill in. */
GatheredSide *gathering_new(Request *request);

/* Reads the one job that a side is about. */
bool gathering_load_subject(Request *request, GatheredSide *side, int64_t id, JobDetail detail,
                            Error *error);

/* Fills each side's `jobs`, and replies with what `judge` makes of them. */
bool gathering_run(Request *request, Judge *judge, GateRules rules, Error *error);
