#include "formats/codecs/onnx_outline.h"
#include "ops/import/tflite/tflite.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (tflite_recognize(data, size))
        return 0;
    Error error = {0};
    CLEANUP(json_decref) json_t *data_files = NULL;
    if (!onnx_data_files(data, size, &data_files, &error))
        check_error(&error);
    json_decref(onnx_open_inputs(data, size));
    exercise_model(data, size);
    return 0;
}
