/* Decides which of a program's inputs and computed tensors lie in images. A tensor's storage binds
 * its writers and its readers alike, so this follows the choice of variants. It needs no driver. */
#pragma once

#include "kernels/tuner/cut.h"

/* Puts every tensor in an image that the chosen variants and chains can reach there, and says
 * whether there is any. With `whole_texels`, one that would be read element by element stays out.
 */
bool place_in_images(Program *program, const StepChoice *choices, const Cut *cut,
                     bool whole_texels);
void place_in_buffers(Program *program);

/* The choices of a job that asks for images, with the program's tensors placed to suit them. */
bool choices_in_images(const Traits *device, Program *program, const PlanOptions *options,
                       uint64_t spare_bytes, StepChoice **ret, Error *error);
