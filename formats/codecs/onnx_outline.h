/* What an ONNX file asks of whoever runs it, read without importing it. A file that is not a sound
 * ONNX model asks for nothing; the importer says what is wrong with it. */
#pragma once

#include "base/json.h"

#define MAX_DATA_FILES 4096

/* Its external data, by the base name of each location: {"location", "size": as far as the model
 * reads, or null if it does not say, "checksum": the SHA-1 that it states, if any}. */
bool onnx_data_files(const void *bytes, size_t size, json_t **ret, Error *error);

/* {name: shape} of the inputs that have an open axis. Such an axis is its symbol, or null if it has
 * none, and so is a whole shape that is not stated. */
json_t *onnx_open_inputs(const void *bytes, size_t size);
