"""Small files that stand for a great deal of memory."""

import struct
import zlib

from onnx import TensorProto, helper


def blank_png(side: int, interlaced: bool = False) -> bytes:
    """One bit for each pixel. An interlaced one has only a header."""

    def chunk(kind: bytes, content: bytes) -> bytes:
        check = zlib.crc32(kind + content)
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", check)

    head = struct.pack(">IIBBBBB", side, side, 1, 0, 0, 0, interlaced)
    rows = zlib.compress(b"" if interlaced else bytes(side * (1 + (side + 7) // 8)), 9)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", head) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


def onnx_adding_a_constant(elements: int) -> bytes:
    """Adds that many ones to its one number."""
    one = helper.make_tensor("one", TensorProto.FLOAT, [1], [1])
    graph = helper.make_graph(
        [
            helper.make_node("ConstantOfShape", ["shape"], ["ones"], value=one),
            helper.make_node("Add", ["x", "ones"], ["y"]),
        ],
        "g",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 1])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [helper.make_tensor("shape", TensorProto.INT64, [2], [1, elements])],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)])
    content: bytes = model.SerializeToString()
    return content
