/* The input of lstm that follows its weights and its bias. */
#pragma once

enum { INPUT_RECURRENT = 3 };
