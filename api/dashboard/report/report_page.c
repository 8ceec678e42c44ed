#include "api/dashboard/report/report_page.h"

#include <string.h>

#include "base/embedded.h"
#include "base/json_print.h"

extern const EmbeddedFile DASHBOARD_FILES[];

/* JSON has a '<' only inside a string. With each one escaped, no text can end the element. */
static void add_json_block(Buffer *page, const char *id, const json_t *value)
{
    CLEANUP(free) char *text = json_print(value);
    buffer_format(page, "<script type=\"application/json\" id=\"%s\">", id);
    for (char *rest = text; rest;) {
        buffer_add_text(page, strsep(&rest, "<"));
        buffer_add_text(page, rest ? "\\u003c" : "</script>\n");
    }
}

void report_page_add_shell(Buffer *page)
{
    CLEANUP(json_decref) json_t *files = json_object();
    for (const EmbeddedFile *file = DASHBOARD_FILES; file->name; file++) {
        const char *ending = strrchr(file->name, '.') ?: "";
        if (strcmp(ending, ".js") == 0 || strcmp(ending, ".css") == 0)
            json_object_set_new(files, file->name, json_text(file->bytes));
    }
    buffer_add_text(page, embedded_find(DASHBOARD_FILES, "report.html")->bytes);
    add_json_block(page, "files", files);
}

void report_page_add_data(Buffer *page, const json_t *data)
{
    add_json_block(page, "report", data);
}
