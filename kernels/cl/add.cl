/* Adds two tensors of one shape, V elements per work-item. */
#include "addition.cl"

__kernel void add(INPUT(first), INPUT(second), OUTPUT(output), int vectors, Addition addition)
{
    int vector = get_global_id(0);
    if (vector < vectors)
        store(output, vector * V,
              add_values(load(first, vector * V), load(second, vector * V), addition));
}
