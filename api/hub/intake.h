/* Takes in jobs that ended on other daemons. They are untrusted: each is checked, and one that is
 * refused does not hold up the others. */
#pragma once

#include "store/store.h"

/* From the schema HandIn of api/openapi/hub.json to its Receipt. All is stored, or nothing. */
bool hub_take_in(Store *store, const json_t *schemas, const json_t *hand_in, json_t **ret_receipt,
                 Error *error);
