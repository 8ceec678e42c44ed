#pragma once

#define NNBENCHD_VERSION "0.1.0"
