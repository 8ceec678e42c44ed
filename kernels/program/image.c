#include "kernels/program/image.h"

uint64_t texel_bytes(Image2d image)
{
    return TEXEL_ELEMENTS * (uint64_t)dtype_size(image.dtype);
}

uint64_t image2d_bytes(Image2d image)
{
    return texel_bytes(image) * image.width * image.height;
}

Image2d image2d_of_size(const Traits *device, DType dtype, int64_t width, int64_t height)
{
    const ImageLimits *limits = &device->images;
    if (width > limits->width || height > limits->height || limits->missing_types >> dtype & 1)
        return (Image2d){0};
    Image2d image = {dtype, (int32_t)width, (int32_t)height};
    return image2d_bytes(image) <= device->max_allocation ? image : (Image2d){0};
}

Image2d image2d_of_tensor(const Traits *device, const Tensor *tensor)
{
    int64_t row = tensor->shape.rank ? last_dimension(&tensor->shape) : 1;
    if (!has_images(device) || row % TEXEL_ELEMENTS != 0 ||
        !(dtype_is_float(tensor->dtype) || dtype_is_quantized(tensor->dtype)))
        return (Image2d){0};
    int64_t texels = shape_elements(&tensor->shape) / TEXEL_ELEMENTS, width = row / TEXEL_ELEMENTS;
    while (DIV_UP(texels, width) > device->images.height)
        width *= 2;
    width = MIN(width, device->images.width);
    return image2d_of_size(device, tensor->dtype, width, DIV_UP(texels, width));
}
