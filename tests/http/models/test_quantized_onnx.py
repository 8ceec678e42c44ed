"""Models from ONNX Runtime's static quantizer run on the 8-bit kernels."""

import numpy as np
import onnx
import pytest
from models.case import Case, job_for, outputs_of
from models.onnx_model import OnnxModel, run_onnxruntime
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

PRODUCTS = ("conv2d", "depthwise_conv2d", "fully_connected")


class Samples(quantization.CalibrationDataReader):
    def __init__(self, inputs):
        self.remaining = iter([inputs])

    def get_next(self):
        return next(self.remaining, None)


def classifier():
    net = OnnxModel()
    x = net("Relu", net.conv(net.input(2, 3, 12, 12), 8, 3, 3, 3, pads=[1] * 4))
    x = net("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    branch = net.conv(net.conv(x, 8, 1, 3, 3, pads=[1] * 4, group=8), 8, 8, 1, 1)
    x = net("Flatten", net("GlobalAveragePool", net("Relu", net("Add", x, branch))))
    return net.case(net("Gemm", x, net.weights(10, 8), net.weights(10), transB=1))


def quantized(case, folder, **options):
    model = onnx.load_from_string(case.model)
    model.graph.output[0].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    onnx.save(model, folder / "float.onnx")
    # With all 8 bits of the weights, ONNX Runtime's own sums saturate on some processors.
    quantization.quantize_static(
        folder / "float.onnx", folder / "8.onnx", Samples(case.inputs), reduce_range=True, **options
    )
    return Case((folder / "8.onnx").read_bytes(), case.inputs)


def codes_apart(daemon, job, case):
    graph = onnx.load_from_string(case.model).graph
    constants = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    step = next(
        constants[node.input[1]] for node in graph.node if graph.output[0].name in node.output
    )
    (actual,), (expected,) = outputs_of(daemon, job).values(), run_onnxruntime(case).values()
    return round(float(np.abs(actual - expected).max() / step))


def warnings_of(job):
    return {warning["code"]: warning["detail"] for warning in job["result"]["warnings"]}


def product_kernels(job):
    return [layer["kernel"] for layer in job["result"]["layers"] if layer["op"] in PRODUCTS]


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("codes", [QuantType.QInt8, QuantType.QUInt8])
@pytest.mark.parametrize("form", [QuantFormat.QDQ, QuantFormat.QOperator])
def test_every_layer_runs_on_codes(daemon, tmp_path, form, codes, per_channel):
    case = quantized(
        classifier(), tmp_path, quant_format=form, activation_type=codes, per_channel=per_channel
    )
    job = daemon.run(job_for(daemon, case))
    assert codes_apart(daemon, job, case) <= 1
    assert "layers_in_float" not in warnings_of(job)
    operators = [layer["op"] for layer in job["result"]["layers"]]
    assert (operators.count("quantize"), operators.count("dequantize")) == (1, 1)


def test_the_kernels_are_the_8_bit_ones_and_give_the_same_bytes(daemon, tmp_path):
    case = quantized(classifier(), tmp_path, per_channel=True)
    on_cpu, on_gpu = (
        daemon.run(job_for(daemon, case, device=d, tune="off")) for d in ("cpu", "cl0")
    )
    assert ["qasymm8_signed" in kernel for kernel in product_kernels(on_gpu)] == [True] * 4
    assert on_gpu["result"]["outputs"][0]["sha256"] == on_cpu["result"]["outputs"][0]["sha256"]


def test_a_layer_that_the_model_leaves_in_float_is_named(daemon, tmp_path):
    case = quantized(classifier(), tmp_path, nodes_to_exclude=["conv0"])
    job = daemon.run(job_for(daemon, case))
    assert codes_apart(daemon, job, case) <= 1
    assert '"conv0" (conv2d)' in warnings_of(job)["layers_in_float"]


def test_a_channel_of_almost_no_weights_keeps_its_bias(daemon, tmp_path):
    net = OnnxModel()
    weights = net.random.uniform(-1, 1, (3, 4, 3, 3)) * [[[[1]]], [[[1e-12]]], [[[1]]]]
    y = net("Conv", net.input(1, 4, 5, 5), net.constant(weights), net.constant([1, 9, -2]))
    case = quantized(net.case(y), tmp_path, per_channel=True)
    job = daemon.run(job_for(daemon, case))
    assert codes_apart(daemon, job, case) <= 1
    assert "layers_in_float" not in warnings_of(job)


def dequantized_convolution(net):
    x = net("DequantizeLinear", net.input(1, 4, 5, 5, dtype=np.uint8), net.constant(0.1))
    weights = net("DequantizeLinear", net.codes(6, 4, 3, 3, dtype=np.int8), net.constant(0.01))
    return net("Conv", x, weights, net.weights(6))


@pytest.mark.parametrize("normalized", [False, True])
def test_a_product_with_a_float_result_still_multiplies_codes(daemon, normalized):
    net = OnnxModel()
    y = dequantized_convolution(net)
    case = net.case(net.normalize(y, 6) if normalized else y)
    job = daemon.run(job_for(daemon, case))
    (actual,), (expected,) = outputs_of(daemon, job).values(), run_onnxruntime(case).values()
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-5 * np.abs(expected).max())
    assert "layers_in_float" not in warnings_of(job)
