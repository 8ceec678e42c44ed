#pragma once

enum { INPUT_SCALES = 2, INPUT_ZERO_POINTS };
