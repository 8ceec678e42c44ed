#include "api/http/token_file.h"

#include <strings.h>

#include "base/text_file.h"

#define MAX_TOKEN_FILE_BYTES (1u << 20)

bool token_file_read(const char *path, TokenFile *ret, Error *error)
{
    if (!text_file_read(path, MAX_TOKEN_FILE_BYTES, &ret->text, error))
        return fail_within(error, "token file");
    char *rest = ret->text, *line;
    for (int number = 1; (line = text_next_line(&rest)); number++) {
        const char *secret = text_next_word(&line);
        if (!secret || secret[0] == '#')
            continue;
        const char *word = text_next_word(&line);
        bool read_only = word && strcasecmp(word, "read") == 0;
        if (read_only)
            word = text_next_word(&line);
        *APPEND(ret->tokens, ret->count) =
            (TokenLine){secret, read_only, word && word[0] != '#', number};
    }
    return ret->count || fail(error, ERROR_INVALID, "%s holds no token", path);
}
