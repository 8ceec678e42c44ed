/* Buffers are shared, but never by two tensors that are alive at once. */
#include "kernels/plan/placement.h"
#include "ops/passes/passes.h"
#include "tests/unit/job/job_support.h"

static Graph *optimized(const char *job)
{
    Graph *graph;
    job_free(job_built(job, BUILD_SHAPES, &graph));
    Error error;
    assert_true(graph_optimize(graph, &error));
    return graph;
}

static Place place_of(const Graph *graph, const Placement *placement, const char *name)
{
    return placement->places[graph_find_tensor(graph, name)];
}

static void a_straight_network_takes_two_buffers(void **state)
{
    (void)state;
    CLEANUP(graph_free) Graph *graph = optimized("{'model':'mobilenet'}");
    Placement placement = placement_of(graph, true);
    assert_int_equal(placement.buffer_count, 2);
    assert_int_equal(placement_bytes(&placement), 4 * 112 * 112 * (64 + 32));
    placement_done(&placement);
}

static void convolutions_write_into_their_concat(void **state)
{
    (void)state;
    CLEANUP(graph_free)
    Graph *graph =
        optimized("{'graph':{'inputs':[{'name':'x','shape':[1,4,4,2]}],'layers':["
                  "{'name':'a','op':'conv2d','inputs':['x'],'params':{'filters':3,'kernel':1}},"
                  "{'name':'b','op':'conv2d','inputs':['x'],'params':{'filters':5,'kernel':1}},"
                  "{'name':'both','op':'concat','inputs':['a','b']},"
                  "{'name':'c','op':'conv2d','params':{'filters':6,'kernel':1}},"
                  "{'name':'mixed','op':'concat','inputs':['x','c']}]}}");
    Placement placement = placement_of(graph, true);
    Place b = place_of(graph, &placement, "b"), c = place_of(graph, &placement, "c");
    assert_int_equal(place_of(graph, &placement, "a").buffer, b.buffer);
    assert_int_equal(place_of(graph, &placement, "both").buffer, b.buffer);
    assert_int_equal(b.first_channel, 3);
    assert_int_equal(b.total_channels, 8);
    assert_true(placement.absorbed[2]);

    /* The graph's input still has to be copied in. */
    assert_int_equal(c.first_channel, 2);
    assert_int_not_equal(c.buffer, b.buffer);
    assert_false(placement.absorbed[4]);
    assert_int_equal(site_of(NULL, graph, &placement, 4).inputs_in_place, 2);
    placement_done(&placement);
}

static bool channels_overlap(const Graph *graph, const Placement *placement, int first, int second)
{
    Place a = placement->places[first], b = placement->places[second];
    const Shape *shape_a = &graph->tensors[first].shape, *shape_b = &graph->tensors[second].shape;
    return a.buffer == b.buffer &&
           (a.total_channels != b.total_channels ||
            (a.first_channel < b.first_channel + shape_b->dims[shape_b->rank - 1] &&
             b.first_channel < a.first_channel + shape_a->dims[shape_a->rank - 1]));
}

static void no_step_overwrites_a_living_tensor(void **state)
{
    (void)state;
    static const char *const JOBS[] = {"{'model':'googlenet'}", "{'model':'resnet50'}",
                                       "{'model':'squeezenet11','layout':'nchw'}",
                                       "{'model':'mobilenet_v2','dtype':'qasymm8'}"};
    for (size_t job = 0; job < COUNT_OF(JOBS); job++) {
        CLEANUP(graph_free) Graph *graph = optimized(JOBS[job]);
        Placement placement = placement_of(graph, true);
        assert_in_range(placement.buffer_count, 2, 4);
        for (int i = 0; i < graph->node_count; i++) {
            int tensor = graph->nodes[i].output;
            assert_true(tensor_bytes(&graph->tensors[tensor]) <=
                        placement.buffer_bytes[placement.places[tensor].buffer]);
            for (int later = i + 1; later <= graph_last_reader(graph, tensor); later++)
                assert_true(
                    placement.absorbed[later] ||
                    !channels_overlap(graph, &placement, tensor, graph->nodes[later].output));
        }
        placement_done(&placement);
    }
}

static void no_chain_overwrites_what_it_reads(void **state)
{
    (void)state;
    CLEANUP(graph_free) Graph *graph = optimized("{'model':'mobilenet_v2','dtype':'qasymm8'}");
    CLEANUP(free) int *horizons = must_calloc(graph->node_count, sizeof(int));
    for (int length = 2; length <= 8; length++) {
        for (int i = 0; i < graph->node_count; i++)
            horizons[i] = MIN(ROUND_UP(i + 1, length), graph->node_count) - 1;
        Placement placement = placement_holding(graph, horizons);
        for (int i = 0; i < graph->node_count; i++) {
            const Node *node = &graph->nodes[i], *last = &graph->nodes[horizons[i]];
            for (int slot = 0; slot < node->input_count && last->op != &op_reshape; slot++)
                assert_true(node->inputs[slot] == NO_TENSOR ||
                            !channels_overlap(graph, &placement, node->inputs[slot], last->output));
        }
        placement_done(&placement);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_straight_network_takes_two_buffers),
        cmocka_unit_test(convolutions_write_into_their_concat),
        cmocka_unit_test(no_step_overwrites_a_living_tensor),
        cmocka_unit_test(no_chain_overwrites_what_it_reads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
