/* ONNX files. They have no signature, so this reader gets whatever is not another format. */
#pragma once

#include "ops/import/lowering/importer.h"

bool onnx_read(Importer *importer, const void *bytes, size_t size);
