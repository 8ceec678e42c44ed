"""The list of cases, by name and element type."""

from collections.abc import Callable
from functools import partial

from ..case import Case
from ..tflite import TfliteModel

Maker = Callable[[TfliteModel], Case]
CASES: dict[str, Callable[[], Case]] = {}


def build(maker: Maker, dtype: str) -> Case:
    return maker(TfliteModel(dtype))


def in_types(*dtypes: str) -> Callable[[Maker], Maker]:
    def register(maker: Maker) -> Maker:
        for dtype in dtypes:
            CASES[f"{maker.__name__}-{dtype}"] = partial(build, maker, dtype)
        return maker

    return register


in_every_type = in_types("float32", "uint8", "int8")
