/* A report in one file: a page that holds the dashboard's files, and then the data for a view. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"

/* Everything but the data. The daemon serves it for the dashboard's own export to complete. */
void report_page_add_shell(Buffer *page);

/* {"view", "created_at", "answers"}, as api/dashboard/core/saved.js reads it. */
void report_page_add_data(Buffer *page, const json_t *data);
