#include "api/admission/admission_file.h"

#include <string.h>

#include "api/admission/admit.h"
#include "base/json_print.h"

/* In the order of their lines, which follow one with the other members. */
static const char *const TEXTS[] = {"request", "short_request", "native"};

bool admission_write(FILE *file, const json_t *admission, size_t *ret_bytes, Error *error)
{
    CLEANUP(json_decref) json_t *rest = json_copy((json_t *)admission);
    for (size_t i = 0; i < COUNT_OF(TEXTS); i++)
        json_object_del(rest, TEXTS[i]);
    CLEANUP(free) char *head = json_print(rest);
    *ret_bytes = 0;
    for (size_t i = 0; i <= COUNT_OF(TEXTS); i++) {
        const char *line = i ? json_get_string(admission, TEXTS[i - 1]) : head;
        if (fputs(line, file) < 0 || fputc('\n', file) < 0)
            return fail_errno(error, "cannot store the request");
        *ret_bytes += strlen(line);
    }
    return true;
}

bool admission_read(FILE *file, AdmissionReader *reader, Error *error)
{
    const char *lines[COUNT_OF(reader->lines)];
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        ssize_t size = getline(&reader->lines[i], &reader->rooms[i], file);
        if (size <= 0)
            return fail_errno(error, "cannot read the checked request");
        reader->lines[i][size - 1] = '\0';
        lines[i] = size > 1 ? reader->lines[i] : NULL;
    }
    json_decref(reader->admission);
    reader->admission = json_loads(reader->lines[0], 0, NULL);
    reader->job = admission_to_job(reader->admission);
    reader->job.request = lines[1];
    reader->job.short_request = lines[2];
    reader->job.native = lines[3];
    return reader->admission || fail(error, ERROR_IO, "cannot read the checked request");
}

void admission_reader_done_at_exit(AdmissionReader *reader)
{
    json_decref(reader->admission);
    for (size_t i = 0; i < COUNT_OF(reader->lines); i++)
        free(reader->lines[i]);
}
