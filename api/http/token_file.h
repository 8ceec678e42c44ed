/* The file of tokens, which the daemon and its client both read. */
#pragma once

#include "base/memory.h"

typedef struct {
    const char *secret;
    bool read_only;
    bool has_stray_word; /* something other than "read" or a comment follows it */
    int line;
} TokenLine;

typedef struct {
    char *text; /* that the secrets point into */
    TokenLine *tokens;
    int count;
} TokenFile;

/* A file without a token is an error. `ret` needs token_file_done after a failure too. */
bool token_file_read(const char *path, TokenFile *ret, Error *error);

static inline void token_file_done_at_exit(TokenFile *file)
{
    free(file->text);
    free(file->tokens);
}
