/* Goes through a folder of the store when that is opened. */
#pragma once

#include "store/store.h"

/* Deals with one entry, and says whether the database accounts for it. */
typedef bool Claim(Store *store, const char *name, bool *ret_is_known, Error *error);

/* Creates the folder if need be. The entries that are not known stay, and the log names them. */
bool store_survey_folder(Store *store, const char *name, Claim *claim, Error *error);
