/* nnbenchd --check: says why a board's GPU is not usable, and what to do about it. */
#pragma once

#include "daemon/config.h"

/* Prints the findings. False, with the verdict as its error, unless jobs can run on the GPU. */
bool check_board(const Config *config, Error *error);

/* The entry point of the child that tries to load one library. */
int library_main(int socket);
