/* Rows of cells, lined up for a terminal or as Markdown. Cells are made printable. */
#pragma once

#include "base/buffer.h"

#define MAX_COLUMNS 16

/* Start from {0}. */
typedef struct {
    int columns;
    bool has_header;
    bool right_aligned[MAX_COLUMNS];
    char **cells;
    size_t cell_count;
} Table;

/* Headings are separated by '|'. One that starts with '>' aligns its column to the right. */
void table_header(Table *table, const char *headings);

/* Adds the next cell; a row ends when it is full. */
PRINTF_LIKE(2) void table_cell(Table *table, const char *format, ...);
void table_text(Table *table, const char *text);

/* Adds a row to a table of names and values, which has no header. */
PRINTF_LIKE(3) void table_fact(Table *table, const char *name, const char *format, ...);

/* Leaves out a column whose cells are all empty. A blank line parts it from earlier text. */
void table_render(const Table *table, bool markdown, Buffer *text);

void table_done(Table *table);

static inline void table_done_at_exit(Table *table)
{
    table_done(table);
}
