/* Who may ask: bearer tokens, and the Origin and Host checks that keep web pages out. */
#pragma once

#include "api/http/request.h"

/* With a NULL path no token is needed. */
bool access_open(const char *token_file, Access **ret, Error *error);
void access_free(Access *access);
DEFINE_CLEANUP(Access, access_free)

/* Sets the request's `origin` if that is an allowed foreign one. */
bool access_check_origin(Request *request, Error *error);

/* Sets the request's `read_only`. Without tokens, it refuses what another site's page asks for. */
bool access_check_token(Request *request, bool writes, Error *error);
