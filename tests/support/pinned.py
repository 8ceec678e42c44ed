"""8-bit jobs, with the checksums that the first release gave them."""

CONVOLUTION = {"op": "conv2d", "input": [2, 7, 6, 5], "params": {"filters": 4, "kernel": 3}}
NARROW_MOBILENET = {"model": "mobilenet", "params": {"multiplier": 0.25, "resolution": 128}}
DEPTHWISE = {"op": "depthwise_conv2d", "input": [1, 30, 30, 8], "params": {"kernel": 3, "pad": 1}}
BRANCHES = {
    "inputs": [{"name": "x", "shape": [1, 12, 12, 4]}],
    "layers": [
        {"name": "a", "op": "conv2d", "inputs": ["x"], "params": {"filters": 4, "kernel": 1}},
        {"name": "b", "op": "lrn", "inputs": ["a"]},
        {"name": "c", "op": "add", "inputs": ["b", "x"]},
        {"name": "d", "op": "relu", "inputs": ["c"]},
        {"name": "e", "op": "concat", "inputs": ["a", "d"], "params": {"axis": 3}},
    ],
    "outputs": ["e"],
}

# Recorded from generator version 1. They show that nothing has changed, not that it is right: users
# compare checksums across releases, so a failure here is never mended by recording them again.
PINNED = [
    (CONVOLUTION, "qasymm8", "802f962b62ecf045"),
    (DEPTHWISE, "qasymm8_signed", "a4cb32c3624a61a7"),
    (
        {"op": "fully_connected", "input": [1, 70], "params": {"units": 9}},
        "qasymm8_signed",
        "0ed414dc866521b1",
    ),
    ({"op": "add", "input": [1, 40, 40, 3]}, "qasymm8", "03b9f39a0044aae9"),
    ({"op": "mul", "input": [1, 20, 20, 3]}, "qasymm8_signed", "65a4c579478a0204"),
    ({"op": "softmax", "input": [1, 1000]}, "qasymm8", "96bd530cd31856c0"),
    ({"graph": BRANCHES}, "qasymm8", "b49cd7c823224b32"),
    ({"model": "lenet"}, "qasymm8", "e77170c866ce1a08"),
    (NARROW_MOBILENET, "qasymm8", "cc40fae958afed77"),
    (NARROW_MOBILENET, "qasymm8_signed", "54ad5b643fa6645c"),
]
