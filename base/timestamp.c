#include "base/timestamp.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <time.h>

#define LAST_SECOND_OF_9999 253402300799.0

json_t *timestamp_json(int64_t time_ms)
{
    time_ms = MAX(time_ms, 0);
    time_t seconds = (time_t)(time_ms / 1000);
    struct tm parts;
    char text[40];
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &parts));
    return json_sprintf("%s.%03dZ", text, (int)(time_ms % 1000));
}

/* In a query string the plus of "+02:00" arrives as a space. */
static bool parse_zone(const char *text, int *ret_offset_s)
{
    *ret_offset_s = 0;
    if (!*text || strcasecmp(text, "Z") == 0)
        return true;
    struct tm zone = {0};
    const char *end = strchr("+ -", *text) ? strptime(text + 1, "%H:%M", &zone) : NULL;
    *ret_offset_s = (*text == '-' ? -60 : 60) * (zone.tm_hour * 60 + zone.tm_min);
    return end && !*end;
}

static bool parse_calendar(const char *text, int64_t *ret_ms)
{
    struct tm parts = {0};
    const char *rest = strptime(text, "%Y-%m-%d", &parts);
    if (rest && *rest)
        rest = strchr("Tt ", *rest) ? strptime(rest + 1, "%H:%M:%S", &parts) : NULL;
    if (!rest)
        return false;
    int milliseconds = 0;
    if (*rest == '.') {
        rest++;
        for (int unit = 100; isdigit((unsigned char)*rest); unit /= 10)
            milliseconds += unit * (*rest++ - '0');
    }
    int offset_s;
    if (!parse_zone(rest, &offset_s))
        return false;
    *ret_ms = ((int64_t)timegm(&parts) - offset_s) * 1000 + milliseconds;
    return true;
}

bool timestamp_parse(const char *text, int64_t *ret_ms, Error *error)
{
    char *end;
    double seconds = strtod(text, &end);
    if (end != text && !*end && seconds >= 0 && seconds <= LAST_SECOND_OF_9999) {
        *ret_ms = llround(seconds * 1000);
        return true;
    }
    return parse_calendar(text, ret_ms) ||
           fail(error, ERROR_INVALID,
                "expected a time such as 2026-01-31T12:00:00Z or seconds since 1970, got \"%.60s\"",
                text);
}
