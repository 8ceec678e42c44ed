/* Every command, in the order of --help. */
#pragma once

#include "api/client/command.h"

#define FOR_EACH_COMMAND(X)                                                                        \
    X(RUN_COMMAND)                                                                                 \
    X(SUITE_COMMAND)                                                                               \
    X(CK_COMMAND)                                                                                  \
    X(JOBS_COMMAND)                                                                                \
    X(SHOW_COMMAND)                                                                                \
    X(CANCEL_COMMAND)                                                                              \
    X(DELETE_COMMAND)                                                                              \
    X(EXPORT_COMMAND)                                                                              \
    X(COMPARE_COMMAND)                                                                             \
    X(HISTORY_COMMAND)                                                                             \
    X(DEVICES_COMMAND)                                                                             \
    X(PEAKS_COMMAND)                                                                               \
    X(QUALIFY_COMMAND)                                                                             \
    X(TUNING_COMMAND)                                                                              \
    X(FARM_COMMAND)

#define DECLARE_COMMAND(name) extern const Command name;
FOR_EACH_COMMAND(DECLARE_COMMAND)
