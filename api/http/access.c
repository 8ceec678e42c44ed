#include "api/http/access.h"

#include <arpa/inet.h>
#include <limits.h>
#include <nettle/memops.h>
#include <string.h>

#include "api/http/token_file.h"
#include "base/sha256.h"
#include "base/text.h"

#define BLANKS " \t\r"

/* Only hashes are kept: they all have one length, so comparing them takes one time. */
typedef struct {
    Digest digest;
    bool read_only;
} Token;

struct Access {
    Token *tokens;
    int token_count;
    char host_name[HOST_NAME_MAX + 1];
};

/* No error quotes a line, which may hold a secret. */
static bool read_tokens(Access *access, const char *path, Error *error)
{
    CLEANUP(token_file_done) TokenFile file = {0};
    if (!token_file_read(path, &file, error))
        return false;
    for (const TokenLine *token = file.tokens; token < file.tokens + file.count; token++) {
        if (token->has_stray_word)
            return fail(error, ERROR_INVALID,
                        "%s, line %d: a token may be followed only by the word \"read\"", path,
                        token->line);
        if (!token->read_only && strcasecmp(token->secret, "read") == 0)
            return fail(error, ERROR_INVALID,
                        "%s, line %d: the word \"read\" goes after its token, on the same line",
                        path, token->line);
        *APPEND(access->tokens, access->token_count) =
            (Token){digest_of(token->secret, strlen(token->secret)), token->read_only};
    }
    return true;
}

bool access_open(const char *token_file, Access **ret, Error *error)
{
    CLEANUP(access_free) Access *access = must_calloc(1, sizeof *access);
    gethostname(access->host_name, sizeof access->host_name - 1);
    if (token_file && !read_tokens(access, token_file, error))
        return false;
    *ret = TAKE(access);
    return true;
}

void access_free(Access *access)
{
    if (access)
        free(access->tokens);
    free(access);
}

static bool is_listed(const json_t *list, const char *text)
{
    size_t index;
    json_t *entry;
    json_array_foreach (list, index, entry) {
        const char *allowed = json_string_value(entry);
        size_t length = strlen(text);
        if (strcmp(allowed, "*") == 0 || (strncasecmp(allowed, text, length) == 0 &&
                                          (!allowed[length] || strcmp(allowed + length, "/") == 0)))
            return true;
    }
    return false;
}

/* A page can point a name of its own at this machine, and so count as the same origin. It cannot do
 * that with an address, or with a name that is ours. */
static bool is_our_host(const Api *api, const char *host)
{
    bool bracketed = host[0] == '[';
    CLEANUP(free)
    char *name = must_format("%.*s", (int)strcspn(host + bracketed, bracketed ? "]" : ":"),
                             host + bracketed);
    struct in6_addr address;
    CLEANUP(free) char *local_name = must_format("%s.local", api->access->host_name);
    return inet_pton(bracketed ? AF_INET6 : AF_INET, name, &address) == 1 ||
           strcasecmp(name, "localhost") == 0 || strcasecmp(name, api->access->host_name) == 0 ||
           strcasecmp(name, local_name) == 0 || is_listed(api->options.allowed_hosts, name);
}

/* The scheme is left out, since a proxy may have ended TLS. */
static bool is_own_origin(const Request *request, const char *origin)
{
    const char *separator = strstr(origin, "://"), *host = request_header(request, "Host");
    return separator && host && strcasecmp(separator + 3, host) == 0;
}

bool access_check_origin(Request *request, Error *error)
{
    const Api *api = request->api;
    const char *host = request_header(request, "Host");
    /* Where a token is needed, such a page gains nothing. */
    if (host && !api->access->token_count && !is_our_host(api, host))
        return refuse(request, 403, error,
                      "the Host \"%.100s\" is not this machine's; add it to allowed_hosts", host);

    const char *origin = request_header(request, "Origin");
    if (!origin || is_own_origin(request, origin))
        return true;
    if (!is_listed(api->options.allowed_origins, origin))
        return refuse(request, 403, error,
                      "the origin \"%.100s\" is not allowed; add it to allowed_origins", origin);
    request->origin = origin;
    return true;
}

/* Browsers send Sec-Fetch-Site only to loopback and over HTTPS; elsewhere the Referer must do. */
static bool is_from_foreign_page(const Request *request)
{
    const char *site = request_header(request, "Sec-Fetch-Site");
    const char *referrer = request_header(request, "Referer") ?: "";
    const char *separator = strstr(referrer, "://");
    size_t length = separator ? separator + 3 - referrer + strcspn(separator + 3, "/") : 0;
    CLEANUP(free) char *origin = must_format("%.*s", (int)length, referrer);
    bool is_foreign =
        site ? !text_has_word("same-origin none", site) : length && !is_own_origin(request, origin);
    return is_foreign && !is_listed(request->api->options.allowed_origins, origin);
}

static bool follows_link(const Request *request)
{
    const char *destination = request_header(request, "Sec-Fetch-Dest");
    return destination ? strcmp(destination, "document") == 0
                       : strstr(request_header(request, "Accept") ?: "", "text/html") != NULL;
}

/* An image or a frame sends no Origin. Its page cannot read the answer, but makes us work. */
static bool check_page(Request *request, Error *error)
{
    bool takes_links = !(request->route && request->route->costly);
    return request_header(request, "Origin") || !is_from_foreign_page(request) ||
           (takes_links && follows_link(request)) ||
           refuse(request, 403, error,
                  "a page of another site asked for this; open the address yourself, or add the "
                  "site to allowed_origins");
}

bool access_check_token(Request *request, bool writes, Error *error)
{
    const Access *access = request->api->access;
    if (!access->token_count)
        return check_page(request, error);
    const char *header = request_header(request, "Authorization");
    if (!header || strncasecmp(header, "Bearer ", 7) != 0)
        return refuse(request, 401, error, "send a token, as \"Authorization: Bearer TOKEN\"");
    const char *secret = header + 7 + strspn(header + 7, BLANKS);
    size_t length = strcspn(secret, BLANKS);
    Digest digest =
        digest_of(secret, secret[length + strspn(secret + length, BLANKS)] ? 0 : length);

    int known = 0, full = 0;
    for (int i = 0; i < access->token_count; i++) {
        int equal = memeql_sec(digest.hex, access->tokens[i].digest.hex, sizeof digest.hex);
        known |= equal;
        full |= equal & !access->tokens[i].read_only;
    }
    if (!known)
        return refuse(request, 401, error, "the token is not valid");
    request->read_only = !full;
    return full || !writes || refuse(request, 403, error, "the token is read-only");
}
