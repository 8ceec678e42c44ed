/* Checks a submitted job, and turns it into what the store keeps. No I/O but reading uploads, so it
 * runs in the supervisor for a job that has none, and otherwise in a short-lived child.
 *
 * `site` says what there is: {"allow_custom_kernels", "devices": their ids, the default first,
 * "leases": [{"id", "device"}], "files": {name: {"path", "sha256"}}}. */
#pragma once

#include "store/jobs/jobs.h"

/* Gives an admission: an object with the members of a NewJob that a request decides. */
bool admit_job(const json_t *body, const json_t *site, json_t **ret, Error *error);

/* A request as lists show it: a copy without tensor values, which shares what it can. */
json_t *request_without_values(json_t *value);

/* Borrows from the admission. */
NewJob admission_to_job(const json_t *admission);

/* Picks the files of {name: JSON pointer} out of the site's. */
bool site_select_files(const json_t *site, const json_t *names, json_t **ret, Error *error);

/* Makes a failure to read or build a model the request's fault. Returns false. */
bool blame_request(Error *error);

/* Fails with ERROR_CONFLICT if one of them is no longer what was uploaded. */
bool check_uploads(const json_t *files, Error *error);

/* A reader cannot tell a bad file from one that was damaged here, so this looks first. */
bool blame_files_or_request(const json_t *files, Error *error);
