#include "ops/import/tflite/tflite.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!tflite_recognize(data, size))
        exercise_model(data, size);
    return 0;
}
