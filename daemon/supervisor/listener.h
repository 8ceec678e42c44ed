/* The listening socket: one that systemd passes, or else our own. */
#pragma once

#include "daemon/config.h"

typedef struct {
    int socket;
    char url[192];
} Listener;

/* Refuses to listen beyond loopback without tokens, unless the config waives that. An address that
 * cannot be parsed is ERROR_SYNTAX. */
bool listener_open(const Config *config, Listener *ret, Error *error);
