/* Decides which of a program's inputs and computed tensors are stored in images. Every kernel that
 * writes or reads a tensor must support its storage, so this runs after the variants are chosen. It
 * needs no driver. */
#pragma once

#include "kernels/tuner/cut.h"

/* Puts in an image each tensor that all the chosen variants and chains can access as one, and
 * returns whether there is any. With `whole_texels`, a tensor that would be read one element at a
 * time stays in a buffer. */
bool place_in_images(Program *program, const StepChoice *choices, const Cut *cut,
                     bool whole_texels);
void place_in_buffers(Program *program);

/* The choices of a job that asks for images, with the program's tensors placed to suit them. */
bool choices_in_images(const Traits *device, Program *program, const PlanOptions *options,
                       uint64_t spare_bytes, StepChoice **ret, Error *error);
