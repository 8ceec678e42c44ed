/* What the parts of the job reader share. */
#pragma once

#include "formats/codecs/image.h"
#include "formats/job/job.h"
#include "ops/networks/networks.h"

extern const Field JOB_FIELDS[];

/* Moves a callee's error to the field that the user wrote. */
#define fail_instead_at(error, pointer)                                                            \
    fail_at(error, (error)->kind, pointer, "%s", (error)->detail)

/* Like fail_under, for a member whose name the user chose. */
#define fail_under_key(error, key) (error_nest_key(error, key), false)

/* Whether an object has the member, with a value other than null. */
bool member_given(const json_t *object, const char *key);

/* Makes the job the owner of `value`, and returns it. */
json_t *job_keep(Job *job, json_t *value);

/* The built-in network that the job names, or NULL. */
const Network *job_network(const Job *job);
bool job_is_upload(const Job *job);

/* The network's own preprocessing, with whatever the job says in its place. */
bool job_preprocess(const Job *job, Preprocess *ret, Error *error);
json_t *preprocess_json(const Preprocess *preprocess);
json_t *preprocess_schema(const Field *field);

/* A copy of an operator's `params` with the defaults filled in. Pointers start with "/params". */
bool params_complete(const Operator *op, const json_t *params, json_t **ret, Error *error);

/* The parameters that a job in `layout` means. A reshape's shape is an activation's, so it is
 * written in the layout's order; axis numbers are logical in every layout. */
bool params_read(const Operator *op, const json_t *params, Layout layout, Params *ret,
                 Error *error);
json_t *params_write(const Operator *op, const Params *params, Layout layout);

/* RFC 7386: objects merge, null removes, and all else replaces. Neither argument is changed. */
json_t *merge_patch(const json_t *target, const json_t *patch);

/* The job's `versus`, made to give the same side B when it is merged over `request`. */
json_t *versus_for_request(const Job *job, const json_t *request);

/* A field that holds borrowed JSON for its owner to check, with a schema of its own. */
bool borrow_json(const Field *field, const json_t *value, void *target, Error *error);
json_t *share_json(const Field *field, const void *source);
#define JSON_WITH_SCHEMA(schema) (&(const FieldType){borrow_json, share_json, schema})
json_t *any_object_schema(const Field *field);
