/* A consistent copy of the database, made while the daemon goes on working. It has connections of
 * its own, so any thread may take the steps. */
#pragma once

#include "store/store.h"

typedef struct Backup Backup;

bool backup_start(Store *store, Backup **ret, Error *error);

/* Gives -1 while there is more to copy, and at last an open descriptor of the copy, whose
 * content lasts until backup_free. */
bool backup_step(Backup *backup, int *ret_descriptor, Error *error);

void backup_free(Backup *backup);
DEFINE_CLEANUP(Backup, backup_free)
