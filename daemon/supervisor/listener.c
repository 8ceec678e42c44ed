#include "daemon/supervisor/listener.h"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>

typedef struct addrinfo AddressList;
DEFINE_CLEANUP(AddressList, freeaddrinfo)

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un local;
} Address;

static bool is_loopback(const Address *address)
{
    if (address->any.sa_family == AF_INET)
        return ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
    if (address->any.sa_family != AF_INET6)
        return true;
    const struct in6_addr *v6 = &address->v6.sin6_addr;
    return IN6_IS_ADDR_LOOPBACK(v6) ||
           (IN6_IS_ADDR_V4MAPPED(v6) && v6->s6_addr[12] == IN_LOOPBACKNET);
}

static bool check_exposure(const Config *config, const Address *address, Error *error)
{
    return is_loopback(address) || config->api.token_file || config->allow_unauthenticated ||
           fail(error, ERROR_INVALID,
                "listening beyond loopback needs tokens: give --token-file, or set "
                "allow_unauthenticated = true in the config if everyone on the network may run "
                "jobs");
}

static bool resolve(const char *text, AddressList **ret, Error *error)
{
    const char *colon = strrchr(text, ':');
    const char *port = colon ? colon + 1 : "";
    if (colon == text || !*port || port[strspn(port, "0123456789")] || strtod(port, NULL) > 65535)
        return fail(error, ERROR_SYNTAX,
                    "cannot listen on \"%s\": expected HOST:PORT, such as 127.0.0.1:8470", text);
    int bracketed = text[0] == '[' && colon[-1] == ']';
    CLEANUP(free)
    char *host = must_format("%.*s", (int)(colon - text) - 2 * bracketed, text + bracketed);
    AddressList hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int status = getaddrinfo(host, port, &hints, ret);
    return status == 0 ||
           fail(error, ERROR_INVALID, "cannot listen on %s: %s", text, gai_strerror(status));
}

static bool bind_socket(const Config *config, int *ret, Error *error)
{
    CLEANUP(freeaddrinfo) AddressList *found = NULL;
    if (!resolve(config->listen, &found, error))
        return false;
    /* "localhost" may give ::1 first, where people then try 127.0.0.1. */
    const AddressList *chosen = found;
    while (chosen->ai_family != AF_INET && chosen->ai_next)
        chosen = chosen->ai_next;
    Address address = {0};
    memcpy(&address, chosen->ai_addr, MIN(chosen->ai_addrlen, sizeof address));
    if (!check_exposure(config, &address, error))
        return false;

    int yes = 1;
    *ret = socket(chosen->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (*ret < 0 || setsockopt(*ret, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) < 0 ||
        bind(*ret, &address.any, chosen->ai_addrlen) < 0 || listen(*ret, SOMAXCONN) < 0)
        return fail_errno(error, "cannot listen on %s", config->listen);
    return true;
}

static void describe(const Config *config, const Address *address, Listener *listener)
{
    if (address->any.sa_family == AF_UNIX) {
        snprintf(listener->url, sizeof listener->url, "unix:%.107s", address->local.sun_path);
        return;
    }
    char host[96] = "", port[8] = "";
    getnameinfo(&address->any, sizeof *address, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    bool is_v6 = address->any.sa_family == AF_INET6;
    snprintf(listener->url, sizeof listener->url, "%s://%s%s%s:%s",
             config->api.tls_key ? "https" : "http", is_v6 ? "[" : "", host, is_v6 ? "]" : "",
             port);
}

bool listener_open(const Config *config, Listener *ret, Error *error)
{
    int passed = sd_listen_fds(true);
    if (passed > 1 || (passed == 1 && sd_is_socket(SD_LISTEN_FDS_START, 0, SOCK_STREAM, 1) <= 0))
        return fail(error, ERROR_INVALID,
                    "socket activation must pass one listening stream socket");
    CLEANUP(close) int socket = passed == 1 ? SD_LISTEN_FDS_START : -1;
    if (socket < 0 && !bind_socket(config, &socket, error))
        return false;

    Address address = {0};
    socklen_t size = sizeof address;
    if (getsockname(socket, &address.any, &size) < 0 || fcntl(socket, F_SETFL, O_NONBLOCK) < 0)
        return fail_errno(error, "cannot use the listening socket");
    if (!check_exposure(config, &address, error))
        return false;
    describe(config, &address, ret);
    ret->socket = socket;
    socket = -1;
    return true;
}
