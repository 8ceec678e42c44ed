/* Serves the dashboard's files, which are built into the binary and need no token. */
#include <stdio.h>
#include <string.h>

#include "api/dashboard/report/report_page.h"
#include "api/http/reply.h"
#include "api/routes/tables.h"
#include "base/embedded.h"

#define CONTENT_SECURITY_POLICY                                                                    \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "                    \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "            \
    "require-trusted-types-for 'script'; trusted-types 'none'"

extern const EmbeddedFile DASHBOARD_FILES[];

static const char *media_type_of(const char *name)
{
    static const char *const TYPES[][2] = {
        {".html", "text/html; charset=utf-8"},
        {".css", "text/css; charset=utf-8"},
        {".js", "text/javascript; charset=utf-8"},
        {".svg", "image/svg+xml"},
    };
    const char *ending = strrchr(name, '.');
    for (size_t i = 0; ending && i < COUNT_OF(TYPES); i++)
        if (strcmp(ending, TYPES[i][0]) == 0)
            return TYPES[i][1];
    return FILE_MEDIA_TYPE;
}

/* It is for the page to complete and save, so it is served as plain bytes, which do not run. */
static bool get_report_shell(Request *request)
{
    Buffer page = {0};
    report_page_add_shell(&page);
    reply_with(request, 200, FILE_MEDIA_TYPE,
               MHD_create_response_from_buffer(page.size, page.bytes, MHD_RESPMEM_MUST_FREE));
    return true;
}

static bool get_file(Request *request, Error *error)
{
    /* Files are embedded by base name; the folders in a path are for imports between them. */
    const char *name = request->name ? basename(request->name) : "index.html";
    if (strcmp(name, "report.html") == 0)
        return get_report_shell(request);
    const EmbeddedFile *file = embedded_find(DASHBOARD_FILES, name);
    if (!file)
        return fail(error, ERROR_NOT_FOUND, "the dashboard has no file \"%.100s\"", name);
    char etag[32];
    snprintf(etag, sizeof etag, "\"%.24s\"", digest_of(file->bytes, file->size).hex);
    if (reply_if_unchanged(request, etag))
        return true;
    reply_with(
        request, 200, media_type_of(name),
        MHD_create_response_from_buffer(file->size, (void *)file->bytes, MHD_RESPMEM_PERSISTENT));
    reply_header(request, "ETag", "%s", etag);
    reply_header(request, "Content-Security-Policy", CONTENT_SECURITY_POLICY);
    reply_header(request, "Referrer-Policy", "same-origin");
    return true;
}

const Route DASHBOARD_ROUTES[] = {
    {"GET", "/", get_file, "getDashboard", "Open the dashboard", .public = true,
     .answers = {{200, "The page.", "text/html"}}},
    {"GET", "/dashboard/{name}", get_file, "getDashboardFile", "Read one of the dashboard's files",
     .public = true, .answers = {{200, "The file.", "*/*"}}},
    {0},
};
