#include "kernels/recipe/site.h"

Site site_of(const Traits *device, const Program *program, int step)
{
    const Graph *graph = program->graph;
    Site site = {device, program, graph, &program->steps[step]};
    site.node = &graph->nodes[site.step->root];
    site.input = node_input(graph, site.node, 0);
    site.output = node_output(graph, site.node);
    const View *view = &program->stored[site.step->output].view;
    site.planar = view->count > 1 && view->runs[view->count - 2].stride == 1;
    return site;
}

Site site_link(const Site *site, int link)
{
    return site_of(site->device, site->program,
                   (int)(site->step - site->program->steps) - site->lead + link);
}

bool site_has_head(const Site *site)
{
    return has_head(site->program, site->node);
}

const Node *site_norm(const Site *site)
{
    if (!site_has_head(site))
        return NULL;
    const Node *last = &site->graph->nodes[graph_producer(site->graph, site->node->inputs[0])];
    return last->op == &op_rms_norm ? last : NULL;
}

const Node *site_twin(const Site *site)
{
    for (int i = 0; site->node->op->is_twin && i < site->step->node_count; i++) {
        const Node *node = &site->graph->nodes[site->step->nodes[i]];
        if (node != site->node && node->op == site->node->op)
            return node;
    }
    return NULL;
}

View site_input_view(const Site *site)
{
    const Graph *graph = site->graph;
    int tensor = site->node->inputs[0];
    while (site->program->stored[tensor].home == NO_TENSOR) {
        const Node *node = &graph->nodes[graph_producer(graph, tensor)];
        tensor = node->inputs[0];
        for (int slot = 1; slot < node->input_count; slot++)
            if (shape_elements(&node_input(graph, node, slot)->shape) >
                shape_elements(&graph->tensors[tensor].shape))
                tensor = node->inputs[slot];
    }
    bool is_whole =
        shape_elements(&graph->tensors[tensor].shape) == shape_elements(&site->input->shape);
    return is_whole ? site->program->stored[tensor].view : own_view(graph, site->node->inputs[0]);
}

const Node *site_leading_clamp(const Site *site)
{
    const Node *reader = graph_sole_reader(site->graph, site->node->output);
    return site->node->output != site->step->output && reader && reader->op->row.clamps &&
                   same_encoding(site->output, node_output(site->graph, reader))
               ? reader
               : NULL;
}
