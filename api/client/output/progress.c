#include "api/client/output/progress.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

#include "api/client/output/text.h"
#include "base/clock.h"

#define BAR_WIDTH 20
#define REDRAW_MS 100
#define SWEEP_STEP_MS 250
#define ERASE_REST "\033[K"

Progress progress_start(bool quiet)
{
    const char *terminal = getenv("TERM");
    bool can_redraw = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
    return (Progress){.enabled = can_redraw && !quiet, .started_ms = monotonic_ms()};
}

static int terminal_columns(void)
{
    struct winsize size;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
}

static void add_bar(Buffer *line, double done, double total, double elapsed_ms)
{
    int filled = total > 0 ? (int)(BAR_WIDTH * CLAMP(done / total, 0, 1)) : 0;
    int sweep = total > 0 ? -1 : (int)((int64_t)(elapsed_ms / SWEEP_STEP_MS) % BAR_WIDTH);
    buffer_add_text(line, "[");
    for (int i = 0; i < BAR_WIDTH; i++)
        buffer_add_text(line, i < filled ? "#" : i == sweep ? ">" : "-");
    int seconds = (int)(elapsed_ms / 1000);
    buffer_format(line, "] %d:%02d  ", seconds / 60, seconds % 60);
}

/* A line that wraps could not be redrawn. */
static void cut_to_width(Buffer *line, int columns)
{
    while (line->size && text_width(line->bytes) > columns) {
        while ((line->bytes[--line->size] & 0xc0) == 0x80)
            continue;
        line->bytes[line->size] = '\0';
    }
}

void progress_show(Progress *progress, double done, double total, const char *format, ...)
{
    double now_ms = monotonic_ms();
    if (!progress->enabled || (progress->drawn && now_ms - progress->drawn_ms < REDRAW_MS))
        return;
    char label[256];
    va_list values;
    va_start(values, format);
    vsnprintf(label, sizeof label, format, values);
    va_end(values);

    CLEANUP(buffer_done) Buffer line = {0};
    add_bar(&line, done, total, now_ms - progress->started_ms);
    add_printable(&line, label, "");
    cut_to_width(&line, terminal_columns() - 1);
    fprintf(stderr, "\r%s" ERASE_REST, line.bytes);
    progress->drawn = true;
    progress->drawn_ms = now_ms;
}

void progress_clear(Progress *progress)
{
    if (progress->drawn)
        fputs("\r" ERASE_REST, stderr);
    progress->drawn = false;
}
