/* ONNX files. They have no signature, so this reader gets whatever is not another format. */
#pragma once

#include "ops/import/builder/builder.h"

bool onnx_read(Builder *builder, const void *bytes, size_t size);
