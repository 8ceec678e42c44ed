/* Reports in one HTML file. A browser builds the dashboard's view from answers that are saved with
 * it, so these save all that the API has on their subject, whatever today's view shows of it. */
#pragma once

#include "api/client/connection/client.h"
#include "api/client/output/output.h"

/* Each adds the page to the output's text. A subject is a job's or a suite's document, from the
 * daemon or from a file. */
bool html_report(Output *output, Client *client, const json_t *subject, Error *error);
bool html_comparison(Output *output, Client *client, const json_t *a, const json_t *b,
                     const json_t *comparison, Error *error);
