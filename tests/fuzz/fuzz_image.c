#include "base/memory.h"
#include "formats/codecs/image.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Error error = {0};
    Tensor tensor = {.name = must_strdup("input"), .shape = {4, {1, 5, 3, 3}}};
    if (!tensor_fill_from_image(&tensor, data, size, &(Preprocess){0}, &error))
        check_error(&error);
    tensor_done(&tensor);
    return 0;
}
