/* TensorFlow Lite files. */
#pragma once

#include "ops/import/lowering/importer.h"

bool tflite_recognize(const void *bytes, size_t size);
bool tflite_read(Importer *importer, const void *bytes, size_t size);
