/* Kinds of random job for the operators that imported models add. */
#pragma once

#include "tests/unit/kernels/random_jobs.h"

char *random_transpose_conv(const Draw *draw);
char *random_matmul(const Draw *draw);
char *random_binary(const Draw *draw);
char *random_unary(const Draw *draw);
char *random_conversion(const Draw *draw);
char *random_mean(const Draw *draw);
char *random_search(const Draw *draw);
char *random_pad(const Draw *draw);
char *random_nearest(const Draw *draw);
char *random_slice(const Draw *draw);
char *random_broadcast(const Draw *draw);
char *random_bicubic(const Draw *draw);
char *random_recurrent(const Draw *draw);
char *random_lstm_alone(const Draw *draw);

/* Has the graph's one LSTM give its cells too. */
void keep_cells(Graph *graph);
