#include "api/openapi/openapi.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "api/http/reply.h"
#include "base/embedded.h"
#include "base/version.h"
#include "formats/job/job.h"
#include "formats/job/suite.h"

#define MAX_STATED_ITEMS 100

extern const EmbeddedFile OPENAPI_SCHEMAS[];

static json_t *schema_reference(const char *name)
{
    return json_pack("{s:{s:s+}}", "schema", "$ref", "#/components/schemas/", name);
}

static json_t *describe_content(const char *words)
{
    json_t *content = json_object();
    CLEANUP(free) char *copy = must_strdup(words);
    for (char *rest = copy, *word; (word = strsep(&rest, " "));) {
        if (strchr(word, '/'))
            json_object_set_new(content, word, json_object());
        else
            json_object_set_new(content, JSON_MEDIA_TYPE, schema_reference(word));
    }
    return content;
}

/* The first answer with a status stands. */
static void add_answer(json_t *responses, Answer answer)
{
    char status[12];
    snprintf(status, sizeof status, "%d", answer.status);
    if (json_object_get(responses, status))
        return;
    json_t *content = answer.content ? describe_content(answer.content) : NULL;
    if (!content && answer.status >= 400)
        content = json_pack("{s:o}", "application/problem+json", schema_reference("Problem"));
    json_object_set_new(
        responses, status,
        json_pack("{s:s,s:o*}", "description", answer.description, "content", content));
}

static json_t *describe_answers(const Route *route)
{
    bool reads = strcmp(route->method, "GET") == 0;
    const struct {
        bool applies;
        Answer answer;
    } common[] = {
        {reads, {304, "The ETag in If-None-Match is still right."}},
        {route->body && !route_takes_file(route), {400, "The body is not JSON."}},
        {!route->public, {401, "A token is needed."}},
        {true, {403, "The origin or host is not allowed, or the token is read-only."}},
        {strchr(route->path, '{'), {404, "There is no such thing."}},
        {route->body, {413, "The body is over the limit."}},
        {!route->public, {422, "The request breaks a rule; the error says which, and where."}},
        {!route->public, {429, "Other requests hold the daemon's memory or connections."}},
        {true, {503, "The daemon is stopping, or has run out of memory."}},
        {!reads, {507, "The disk is full. Nothing was changed."}},
    };
    json_t *responses = json_object();
    for (size_t i = 0; i < COUNT_OF(route->answers) && route->answers[i].status; i++)
        add_answer(responses, route->answers[i]);
    for (size_t i = 0; i < COUNT_OF(common); i++)
        if (common[i].applies)
            add_answer(responses, common[i].answer);
    return responses;
}

static void add_parameter(json_t *parameters, const char *place, const char *name, bool required,
                          const char *description, json_t *schema)
{
    json_array_append_new(parameters,
                          json_pack("{s:s,s:s,s:b,s:s*,s:o}", "name", name, "in", place, "required",
                                    required, "description", description, "schema", schema));
}

static json_t *describe_parameters(const Route *route)
{
    json_t *parameters = json_array();
    if (strstr(route->path, "{id}"))
        add_parameter(parameters, "path", "id", true, NULL,
                      route->text_id ? json_pack("{s:s,s:i}", "type", "string", "minLength", 1)
                                     : json_pack("{s:s,s:i}", "type", "integer", "minimum", 1));
    if (strstr(route->path, "{name}"))
        add_parameter(parameters, "path", "name", true, NULL,
                      json_pack("{s:s,s:i}", "type", "string", "minLength", 1));
    if (route->idempotent)
        add_parameter(parameters, "header", "Idempotency-Key", false,
                      "A request that repeats a key stores nothing, and gets what the first made.",
                      json_pack("{s:s,s:i}", "type", "string", "maxLength", 255));
    if (!route->query)
        return parameters;
    CLEANUP(json_decref) json_t *query = fields_schema(route->query);
    for (const Field *field = route->query; field->name; field++) {
        json_t *schema = json_object_get(json_object_get(query, "properties"), field->name);
        json_object_del(schema, "description");
        add_parameter(parameters, "query", field->name, field->required, field->description,
                      json_incref(schema));
    }
    return parameters;
}

static void add_route(json_t *paths, const Route *route)
{
    json_t *operation =
        json_pack("{s:s,s:s,s:o,s:o}", "operationId", route->operation, "summary", route->summary,
                  "parameters", describe_parameters(route), "responses", describe_answers(route));
    if (route->body)
        json_object_set_new(operation, "requestBody",
                            json_pack("{s:b,s:o}", "required", !route->body_optional, "content",
                                      describe_content(route->body)));
    if (route->public)
        json_object_set_new(operation, "security", json_array());

    CLEANUP(free) char *method = must_strdup(route->method);
    for (char *letter = method; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    if (!json_object_get(paths, route->path))
        json_object_set_new(paths, route->path, json_object());
    json_object_set_new(json_object_get(paths, route->path), method, operation);
}

/* Test generators build an array of each `maxItems`, which for thousands of layers or jobs takes
 * them many minutes. So a large limit is stated in words. */
static void put_large_limits_in_words(json_t *schema)
{
    json_int_t limit = json_integer_value(json_object_get(schema, "maxItems"));
    if (limit > MAX_STATED_ITEMS) {
        const char *text = json_get_string(schema, "description");
        json_object_set_new(schema, "description",
                            json_sprintf("%s%sAt most %" JSON_INTEGER_FORMAT " items.", text,
                                         *text ? " " : "", limit));
        json_object_del(schema, "maxItems");
    }
    const char *key;
    json_t *member;
    json_object_foreach (schema, key, member)
        put_large_limits_in_words(member);
}

/* Such generators also start from an object with every property, which never meets a `oneOf` of
 * required ones. So that rule is in words too. */
static void introduce(json_t *schema, const char *description, const char *example)
{
    json_object_set(schema, "anyOf", json_object_get(schema, "oneOf"));
    json_object_del(schema, "oneOf");
    json_object_set_new(schema, "description", json_string(description));
    json_object_set_new(schema, "examples", json_pack("[o]", json_loads(example, 0, NULL)));
}

static json_t *describe_schemas(void)
{
    json_t *schemas = json_pack("{s:o,s:o,s:o,s:o}", "JobRequest", job_schema(), "SuiteRequest",
                                suite_schema(), "LeaseRequest", fields_schema(LEASE_FIELDS),
                                "RenewalRequest", fields_schema(RENEWAL_FIELDS));
    put_large_limits_in_words(schemas);
    introduce(json_object_get(schemas, "JobRequest"), "Exactly one of op, model, graph and ck.",
              "{\"op\": \"softmax\", \"input\": [1, 1000]}");
    introduce(json_object_get(schemas, "SuiteRequest"), "Exactly one of jobs, job and layers_of.",
              "{\"job\": {\"model\": \"lenet\"}, \"sweep\": {\"batch\": [1, 2, 4]}}");
    for (const EmbeddedFile *file = OPENAPI_SCHEMAS; file->name; file++)
        json_object_update_new(schemas, json_loadb(file->bytes, file->size, 0, NULL));
    return schemas;
}

json_t *openapi_document(bool needs_token)
{
    json_t *paths = json_object();
    for (const Route *const *table = ROUTE_TABLES; *table; table++)
        for (const Route *route = *table; route->method; route++)
            add_route(paths, route);

    json_t *info = json_pack(
        "{s:s,s:s,s:s,s:{s:s,s:s}}", "title", "nnbenchd", "version", NNBENCHD_VERSION,
        "description",
        "Benchmarks neural-network operators and models on OpenCL devices. The schemas show the "
        "proper forms; the daemon also reads numbers given as strings, names in any letter case, "
        "and null for a field that is left out. Answers may gain members.",
        "license", "name", "MIT", "identifier", "MIT");
    return json_pack("{s:s,s:o,s:o,s:o,s:{s:o,s:{s:{s:s,s:s}}}}", "openapi", "3.1.0", "info", info,
                     "security", needs_token ? json_pack("[{s:[]}]", "token") : json_array(),
                     "paths", paths, "components", "schemas", describe_schemas(), "securitySchemes",
                     "token", "type", "http", "scheme", "bearer");
}
