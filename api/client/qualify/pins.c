/* tests/http/test_cli_qualify.py checks the operators' checksums against LiteRT, and the networks'
 * against those of the first release. */
#include "api/client/qualify/pins.h"

#define JOB(...) #__VA_ARGS__

/* clang-format off */
const Pin PINS[] = {
    {"conv2d", "qasymm8",
     JOB({"op": "conv2d", "input": [2, 7, 6, 5], "params": {"filters": 4, "kernel": 3},
          "tensors": {"input": {"scale": 0.02, "zero_point": 121},
                      "weights": {"scale": 0.004, "zero_point": 125},
                      "output": {"scale": 0.06, "zero_point": 128}}}),
     "5e72d6123a7aa56738d4f92052bee2b919af5bcc8e201e5764fda9a9538d6b12"},
    {"depthwise_conv2d", "qasymm8_signed",
     JOB({"op": "depthwise_conv2d", "input": [1, 30, 30, 4], "params": {"kernel": 3},
          "tensors": {"input": {"scale": 0.02, "zero_point": -7},
                      "weights": {"scale": [0.003, 0.004, 0.005, 0.006], "zero_point": 0},
                      "output": {"scale": 0.03, "zero_point": 3}}}),
     "95d7b8a8c726ad7b49933b319d4606e113bcda9ac9462aaf039cb35d7349caab"},
    {"fully_connected", "qasymm8_signed",
     JOB({"op": "fully_connected", "input": [1, 70], "params": {"units": 90},
          "tensors": {"input": {"scale": 0.02, "zero_point": -7},
                      "weights": {"scale": 0.004, "zero_point": 0},
                      "output": {"scale": 0.07, "zero_point": 3}}}),
     "c262b1dd024822216caa169068739f223ee0e4308cdf64f9bfa3b682e0b53841"},
    {"add", "qasymm8",
     JOB({"op": "add", "input": [1, 40, 40, 3],
          "tensors": {"input": {"scale": 0.02, "zero_point": 121},
                      "input2": {"scale": 0.03, "zero_point": 130},
                      "output": {"scale": 0.047, "zero_point": 125}}}),
     "7b7dec21bd6246b0c6886f0a5d0cd368d5c6e187abac62a6c4b2dd0f496ad22e"},
    {"softmax", "qasymm8",
     JOB({"op": "softmax", "input": [30, 20],
          "tensors": {"input": {"scale": 0.03, "zero_point": 121}}}),
     "c1aae4426fdb09e834f086e5989e1995f68f7946c5459d1015bafa608208fb1c"},
    {"mobilenet 0.25", "qasymm8",
     JOB({"model": "mobilenet", "layout": "nhwc",
          "params": {"multiplier": 0.25, "resolution": 128}}),
     "cc40fae958afed7751a197634df18cdb91d902842abd37e79737cf6b6c201a76"},
    {"mobilenet 0.25 nchw", "qasymm8_signed",
     JOB({"model": "mobilenet", "layout": "nchw",
          "params": {"multiplier": 0.25, "resolution": 128}}),
     "54ad5b643fa6645c29975d11a6a8932f1a3fea9ea020873fe4e88cd18678c964"},
    {0},
};
/* clang-format on */
