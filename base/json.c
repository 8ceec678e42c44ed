#include "base/json.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

json_t *json_number_or_null(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *json_text(const char *text)
{
    if (!text)
        return json_null();
    CLEANUP(free) char *copy = must_strdup(text);
    text_make_utf8(copy);
    return json_string(copy);
}

const char *json_get_string(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

double json_get_number(const json_t *object, const char *key, double fallback)
{
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : fallback;
}

json_t *json_at(const json_t *value, const char *path)
{
    size_t length = strcspn(path, "/");
    json_t *member = json_is_array(value) ? json_array_get(value, strtoul(path, NULL, 10))
                                          : json_object_getn(value, path, length);
    if (path[length])
        return json_at(member, path + length + 1);
    return json_is_null(member) ? NULL : member;
}

void warning_add(json_t *warnings, const char *code, const char *format, ...)
{
    char detail[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);

    CLEANUP(json_decref)
    json_t *warning = json_pack("{s:s,s:o}", "code", code, "detail", json_text(detail));
    for (size_t i = 0; i < json_array_size(warnings); i++)
        if (json_equal(json_array_get(warnings, i), warning))
            return;
    json_array_append(warnings, warning);
}
