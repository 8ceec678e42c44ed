/* TensorFlow Lite files. */
#pragma once

#include "ops/import/builder/builder.h"

bool tflite_recognize(const void *bytes, size_t size);
bool tflite_read(Builder *builder, const void *bytes, size_t size);
