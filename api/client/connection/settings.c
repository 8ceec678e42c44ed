#include "api/client/connection/settings.h"

#include <curl/curl.h>
#include <string.h>

#include "api/http/token_file.h"

#define DEFAULT_PORT "8470"

DEFINE_CLEANUP(CURLU, curl_url_cleanup)
DEFINE_CLEANUP(char, curl_free)

const char *environment_value(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* NULL if the URL has no such part. */
static char *url_part(CURLU *url, CURLUPart part)
{
    char *text = NULL;
    return curl_url_get(url, part, &text, 0) == CURLUE_OK ? text : NULL;
}

bool settings_url(const char *address, char **ret, bool *ret_is_loopback, Error *error)
{
    bool has_scheme = strstr(address, "://");
    CLEANUP(free) char *text = must_format("%s%s", has_scheme ? "" : "http://", address);
    CLEANUP(curl_url_cleanup) CURLU *url = curl_url();
    bool parsed = curl_url_set(url, CURLUPART_URL, text, 0) == CURLUE_OK;
    CLEANUP(curl_free) char *scheme = url_part(url, CURLUPART_SCHEME);
    CLEANUP(curl_free) char *host = url_part(url, CURLUPART_HOST);
    CLEANUP(curl_free) char *port = url_part(url, CURLUPART_PORT);
    CLEANUP(curl_free) char *path = url_part(url, CURLUPART_PATH);
    if (strchr(address, '@'))
        return fail(error, ERROR_INVALID, "the URL holds a user or password; give a token instead");
    if (!parsed || !scheme || !host || !path ||
        (strcmp(scheme, "http") != 0 && strcmp(scheme, "https") != 0))
        return fail(error, ERROR_INVALID,
                    "\"%.200s\" is not a daemon's URL, such as http://board7:" DEFAULT_PORT,
                    address);

    size_t length = strlen(path);
    while (length && path[length - 1] == '/')
        path[--length] = '\0';
    const char *shown_port = port ?: has_scheme ? NULL : DEFAULT_PORT;
    *ret =
        must_format("%s://%s%s%s%s", scheme, host, shown_port ? ":" : "", shown_port ?: "", path);
    *ret_is_loopback = strncmp(host, "127.", 4) == 0 || strcmp(host, "localhost") == 0 ||
                       strcmp(host, "[::1]") == 0;
    return true;
}

/* The daemon's own token file will do: this takes its first full token, or else its first. */
static bool read_token_file(const char *path, char **ret, Error *error)
{
    CLEANUP(token_file_done) TokenFile file = {0};
    if (!token_file_read(path, &file, error))
        return false;
    int chosen = 0;
    while (chosen < file.count && file.tokens[chosen].read_only)
        chosen++;
    *ret = must_strdup(file.tokens[chosen < file.count ? chosen : 0].secret);
    return true;
}

bool settings_token(const Invocation *invocation, char **ret, Error *error)
{
    const char *given = option_value(invocation, "token");
    const char *path = option_value(invocation, "token-file");
    if (!given && !path) {
        given = environment_value("NNBENCH_TOKEN");
        path = environment_value("NNBENCH_TOKEN_FILE");
    }
    CLEANUP(free) char *token = given ? must_strdup(given) : NULL;
    if (!token && path && !read_token_file(path, &token, error))
        return false;
    for (const char *at = token; at && *at; at++)
        if ((unsigned char)*at <= ' ' || *at == 0x7f)
            return fail(error, ERROR_INVALID, "the token holds a space or a control character");
    *ret = TAKE(token);
    return true;
}
