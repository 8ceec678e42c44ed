"""The list that the cases join, as NAME-OPSET."""

from collections.abc import Callable
from functools import partial

from ..case import Case
from ..onnx_model import OnnxModel

Maker = Callable[[OnnxModel], Case]
CASES: dict[str, Callable[[], Case]] = {}
TOLERANCES: dict[str, float] = {}


def build(maker: Maker, opset: int) -> Case:
    return maker(OnnxModel(opset))


def in_opsets(*opsets: int, tolerance: float = 1e-5) -> Callable[[Maker], Maker]:
    def register(maker: Maker) -> Maker:
        for opset in opsets:
            name = f"{maker.__name__}-{opset}"
            CASES[name], TOLERANCES[name] = partial(build, maker, opset), tolerance
        return maker

    return register


def image(net: OnnxModel) -> str:
    """A [2,6,5,7] tensor that the importer holds channels last."""
    return net.conv(net.input(2, 3, 5, 7), 6, 3, 1, 1)
