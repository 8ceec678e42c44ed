/* Chooses between buffers and images for a program's activations, once its variants and chains are
 * settled: the whole program runs both ways, and one tuning record holds the winner. */
#pragma once

#include "kernels/tuner/tuner.h"

/* Follows the record, or holds the race if the device and the job's `tune` call for one, and then
 * sets `*raced`. Only a lost device or a cancel is an error. */
bool choose_storage(const Workshop *workshop, Selection *selection, uint64_t needed_bytes,
                    bool *raced, Error *error);
