#include "api/client/output/table.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "api/client/output/text.h"

/* One long cell should not push every row's later columns off the screen. */
#define MAX_PADDED_WIDTH 72

void table_text(Table *table, const char *text)
{
    Buffer cell = {0};
    add_printable(&cell, text, "");
    *APPEND(table->cells, table->cell_count) = buffer_take(&cell);
}

void table_header(Table *table, const char *headings)
{
    CLEANUP(free) char *copy = must_strdup(headings);
    table->has_header = true;
    for (char *rest = copy, *heading; (heading = strsep(&rest, "|"));) {
        assert(table->columns < MAX_COLUMNS);
        table->right_aligned[table->columns++] = *heading == '>';
        table_text(table, heading + (*heading == '>'));
    }
}

__attribute__((format(printf, 2, 0))) static void add_formatted(Table *table, const char *format,
                                                                va_list values)
{
    char *text;
    if (vasprintf(&text, format, values) < 0)
        abort();
    table_text(table, text);
    free(text);
}

void table_cell(Table *table, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    add_formatted(table, format, values);
    va_end(values);
}

void table_fact(Table *table, const char *name, const char *format, ...)
{
    table->columns = 2;
    table_text(table, name);
    va_list values;
    va_start(values, format);
    add_formatted(table, format, values);
    va_end(values);
}

/* 0 for a column that is left out. */
static int column_width(const Table *table, int column)
{
    int width = 0;
    size_t first = column + (table->has_header ? table->columns : 0);
    for (size_t i = first; i < table->cell_count; i += table->columns)
        width = MAX(width, MIN(text_width(table->cells[i]), MAX_PADDED_WIDTH));
    bool is_shown = width || first >= table->cell_count;
    return is_shown ? MAX(width, MIN(text_width(table->cells[column]), MAX_PADDED_WIDTH)) : 0;
}

static void add_plain_row(const Table *table, char *const *row, const int *widths, Buffer *text)
{
    int spaces = 0;
    for (int column = 0; column < table->columns; column++) {
        if (!widths[column])
            continue;
        int padding = MAX(widths[column] - text_width(row[column]), 0);
        spaces += table->right_aligned[column] ? padding : 0;
        if (*row[column]) {
            buffer_format(text, "%*s%s", spaces, "", row[column]);
            spaces = 0;
        }
        spaces += 2 + (table->right_aligned[column] ? 0 : padding);
    }
    buffer_add_text(text, "\n");
}

static void add_markdown_row(const Table *table, char *const *row, const int *widths, Buffer *text)
{
    for (int column = 0; column < table->columns; column++) {
        if (!widths[column])
            continue;
        buffer_add_text(text, "| ");
        for (const char *at = row[column]; *at; at++)
            buffer_format(text, "%s%c", strchr("\\`*_[]<>|&~$", *at) ? "\\" : "", *at);
        buffer_add_text(text, " ");
    }
    buffer_add_text(text, "|\n");
}

static void add_markdown_rule(const Table *table, const int *widths, Buffer *text)
{
    for (int column = 0; column < table->columns; column++)
        if (widths[column])
            buffer_add_text(text, table->right_aligned[column] ? "| ---: " : "| --- ");
    buffer_add_text(text, "|\n");
}

void table_render(const Table *table, bool markdown, Buffer *text)
{
    if (!table->cell_count)
        return;
    assert(table->cell_count % table->columns == 0);
    int widths[MAX_COLUMNS] = {0};
    for (int column = 0; column < table->columns; column++)
        widths[column] = column_width(table, column);
    buffer_add_text(text, text->size ? "\n" : "");
    for (size_t i = 0; i < table->cell_count; i += table->columns) {
        (markdown ? add_markdown_row : add_plain_row)(table, table->cells + i, widths, text);
        if (markdown && i == 0)
            add_markdown_rule(table, widths, text);
    }
}

void table_done(Table *table)
{
    for (size_t i = 0; i < table->cell_count; i++)
        free(table->cells[i]);
    free(table->cells);
    *table = (Table){0};
}
