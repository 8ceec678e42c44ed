#include "api/jobs/paging.h"

#include <inttypes.h>
#include <string.h>

#define DEFAULT_PAGE_SIZE 100
#define MAX_PAGE_SIZE 1000

int page_size(const Paging *paging)
{
    return paging->limit ? MIN(paging->limit, MAX_PAGE_SIZE) : DEFAULT_PAGE_SIZE;
}

bool read_cursor(const Paging *paging, int64_t *ret, Error *error)
{
    const char *cursor = paging->cursor ?: "";
    if (cursor[strspn(cursor, "0123456789")] || strlen(cursor) > 18)
        return fail_at(error, ERROR_INVALID, "/cursor",
                       "in the query: the cursor \"%.60s\" is not the \"next\" of a page", cursor);
    *ret = strtoll(cursor, NULL, 10);
    return true;
}

json_t *cursor_json(int64_t position)
{
    return position ? json_sprintf("%" PRId64, position) : json_null();
}

const char *state_filter(const Request *request, int state)
{
    return json_object_get(request->arguments, "state") ? choice_name(JOB_STATE_CHOICES, state)
                                                        : NULL;
}
