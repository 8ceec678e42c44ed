/* Netpbm's grey and colour images: P2 and P3 as text, P5 and P6 as bytes. */
#include <inttypes.h>
#include <string.h>

#include "base/bytes.h"
#include "base/memory.h"
#include "formats/codecs/decoders.h"

typedef struct {
    const uint8_t *at, *end;
    bool text;
    int64_t white;
} Reader;

static void skip_space_and_comments(Reader *reader)
{
    for (bool in_comment = false; reader->at < reader->end; reader->at++) {
        uint8_t byte = *reader->at;
        in_comment = byte == '#' || (in_comment && byte != '\n' && byte != '\r');
        if (!in_comment && byte > ' ')
            return;
    }
}

/* Returns -1 where there is no number. */
static int64_t take_number(Reader *reader)
{
    skip_space_and_comments(reader);
    int64_t number = -1;
    for (; reader->at < reader->end && *reader->at >= '0' && *reader->at <= '9'; reader->at++)
        number = MIN(MAX(number, 0) * 10 + (*reader->at - '0'), INT32_MAX);
    return number;
}

static int sample_size(const Reader *reader)
{
    return !reader->text && reader->white > 255 ? 2 : 1;
}

static int64_t take_sample(Reader *reader)
{
    if (reader->text)
        return take_number(reader);
    int size = sample_size(reader);
    reader->at += size;
    return (int64_t)load_unsigned(reader->at - size, size, true);
}

static bool read_samples(Reader *reader, int channels, Decoded *decoded, Error *error)
{
    int copies = 3 / channels;
    int64_t count = (int64_t)decoded->width * channels;
    for (int32_t y = 0; y < decoded->height; y++) {
        uint8_t *row = decoded_row(decoded, y);
        for (int64_t i = 0; i < count; i++) {
            int64_t sample = take_sample(reader);
            if (sample < 0 || sample > reader->white)
                return fail(error, ERROR_INVALID,
                            "sample %" PRId64
                            " of the PPM or PGM image is missing or above %" PRId64,
                            y * count + i, reader->white);
            memset(row + i * copies, (int)((sample * 255 + reader->white / 2) / reader->white),
                   copies);
        }
        decoded_end_row(decoded, y);
    }
    return true;
}

bool decode_pnm(const uint8_t *bytes, size_t size, Decoded *decoded, Error *error)
{
    Reader reader = {bytes + 2, bytes + size, .text = bytes[1] < '5'};
    int channels = bytes[1] == '3' || bytes[1] == '6' ? 3 : 1;
    int64_t width = take_number(&reader), height = take_number(&reader);
    reader.white = take_number(&reader);
    if (reader.white < 1 || reader.white > 65535 || reader.at == reader.end)
        return fail(error, ERROR_INVALID,
                    "a PPM or PGM header needs a width, a height and a maximum from 1 to 65535");
    if (!decoded_begin(decoded, width, height, false, error))
        return false;

    /* One byte ends the header, but some programs on Windows write CRLF there. */
    int64_t needed = width * height * channels * sample_size(&reader);
    bool crlf = reader.end - reader.at == needed + 2 && memcmp(reader.at, "\r\n", 2) == 0;
    reader.at += crlf ? 2 : 1;
    if (reader.end - reader.at < needed)
        return fail(error, ERROR_INVALID,
                    "the PPM or PGM image is truncated: its pixels need %" PRId64
                    " bytes, and it has %td",
                    needed, reader.end - reader.at);
    return read_samples(&reader, channels, decoded, error);
}
