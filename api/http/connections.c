#include "api/http/connections.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>

#include "api/http/request.h"
#include "base/clock.h"

#define LINGER_MS 30000
#define MAX_LINGERING 32

typedef struct Client {
    int socket;
    Request *holder;
    double released_ms; /* when it last had one */
    bool evicted, wants_linger;
    double linger_until_ms; /* 0 while the library has the connection */
    TAILQ_ENTRY(Client) link;
} Client;

TAILQ_HEAD(ClientList, Client);

struct Connections {
    int epoll;
    int limit, count, lingering_count;
    struct ClientList open;      /* the least recent progress first */
    struct ClientList lingering; /* the oldest first */
};

bool connections_open(int limit, Connections **ret, Error *error)
{
    int epoll = epoll_create1(EPOLL_CLOEXEC);
    if (epoll < 0)
        return fail_errno(error, "cannot watch connections");
    Connections *connections = must_calloc(1, sizeof *connections);
    connections->epoll = epoll;
    connections->limit = limit;
    TAILQ_INIT(&connections->open);
    TAILQ_INIT(&connections->lingering);
    *ret = connections;
    return true;
}

static bool watch(Connections *connections, int descriptor, uint32_t events, Client *client)
{
    struct epoll_event event = {.events = events, .data.ptr = client};
    return epoll_ctl(connections->epoll, EPOLL_CTL_ADD, descriptor, &event) == 0;
}

bool connections_include(Connections *connections, int descriptor, Error *error)
{
    return watch(connections, descriptor, EPOLLIN, NULL) ||
           fail_errno(error, "cannot watch connections");
}

static void end_linger(Connections *connections, Client *client)
{
    TAILQ_REMOVE(&connections->lingering, client, link);
    connections->lingering_count--;
    epoll_ctl(connections->epoll, EPOLL_CTL_DEL, client->socket, NULL);
    close(client->socket);
    free(client);
}

static void end_lingers(Connections *connections, double until_ms)
{
    for (Client *client = TAILQ_FIRST(&connections->lingering), *next;
         client && client->linger_until_ms <= until_ms; client = next) {
        next = TAILQ_NEXT(client, link);
        end_linger(connections, client);
    }
}

void connections_free(Connections *connections)
{
    if (!connections)
        return;
    end_lingers(connections, INFINITY);
    close(connections->epoll);
    free(connections);
}

static void evict(Connections *connections, Client *client)
{
    client->evicted = true;
    connections->count--;
    shutdown(client->socket, SHUT_RDWR);
}

static void evict_one(Connections *connections)
{
    Client *client = TAILQ_FIRST(&connections->open);
    while (client && (client->holder || client->evicted))
        client = TAILQ_NEXT(client, link);
    if (client)
        evict(connections, client);
}

static Client *add_client(Connections *connections, struct MHD_Connection *connection)
{
    if (connections->count >= connections->limit)
        evict_one(connections);
    Client *client = must_calloc(1, sizeof *client);
    client->socket =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    TAILQ_INSERT_TAIL(&connections->open, client, link);
    connections->count++;
    return client;
}

static void remove_client(Connections *connections, Client *client)
{
    TAILQ_REMOVE(&connections->open, client, link);
    connections->count -= !client->evicted;
    bool lingers = client->wants_linger && connections->lingering_count < MAX_LINGERING;
    client->socket = lingers ? fcntl(client->socket, F_DUPFD_CLOEXEC, 0) : -1;
    if (client->socket < 0) {
        free(client);
        return;
    }
    client->linger_until_ms = monotonic_ms() + LINGER_MS;
    TAILQ_INSERT_TAIL(&connections->lingering, client, link);
    connections->lingering_count++;
    watch(connections, client->socket, EPOLLIN, client);
}

void connections_notify(void *connections, struct MHD_Connection *connection, void **context,
                        enum MHD_ConnectionNotificationCode code)
{
    if (code == MHD_CONNECTION_NOTIFY_STARTED)
        *context = add_client(connections, connection);
    else if (*context)
        remove_client(connections, TAKE(*context));
}

static Client *client_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

void connections_note_progress(Connections *connections, struct MHD_Connection *connection)
{
    Client *client = client_of(connection);
    TAILQ_REMOVE(&connections->open, client, link);
    TAILQ_INSERT_TAIL(&connections->open, client, link);
}

/* Only the kernel knows how far a reply has come. A client that we kept waiting is not at fault. */
void connections_evict_if_silent(Connections *connections, struct MHD_Connection *connection,
                                 uint32_t silence_ms)
{
    Client *client = client_of(connection);
    struct tcp_info tcp;
    socklen_t size = sizeof tcp;
    if (!client->evicted && monotonic_ms() - client->released_ms >= silence_ms &&
        getsockopt(client->socket, IPPROTO_TCP, TCP_INFO, &tcp, &size) == 0 &&
        MIN(tcp.tcpi_last_data_recv, tcp.tcpi_last_data_sent) >= silence_ms)
        evict(connections, client);
}

void connections_linger(struct MHD_Connection *connection)
{
    client_of(connection)->wants_linger = true;
}

void connections_hold(Connections *connections, struct MHD_Connection *connection, Request *request)
{
    Client *client = client_of(connection);
    client->holder = request;
    client->released_ms = monotonic_ms();
    connections_note_progress(connections, connection);
    if (request)
        watch(connections, client->socket, EPOLLRDHUP | EPOLLONESHOT, client);
    else
        epoll_ctl(connections->epoll, EPOLL_CTL_DEL, client->socket, NULL);
}

int connections_descriptor(const Connections *connections)
{
    return connections->epoll;
}

double connections_deadline_ms(const Connections *connections)
{
    const Client *oldest = TAILQ_FIRST(&connections->lingering);
    return oldest ? oldest->linger_until_ms : INFINITY;
}

int connections_count(const Connections *connections)
{
    return connections->count;
}

static void drain(Connections *connections, Client *client)
{
    static char scrap[64 << 10];
    ssize_t size = recv(client->socket, scrap, sizeof scrap, MSG_DONTWAIT);
    if (size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR))
        end_linger(connections, client);
}

bool connections_run(Connections *connections)
{
    struct epoll_event events[64];
    int count = epoll_wait(connections->epoll, events, COUNT_OF(events), 0);
    for (int i = 0; i < count; i++) {
        Client *client = events[i].data.ptr;
        if (client && client->holder)
            client->holder->wait.client_left = true;
        else if (client && client->linger_until_ms > 0)
            drain(connections, client);
    }
    end_lingers(connections, monotonic_ms());
    return count > 0;
}
