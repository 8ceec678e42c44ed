# Verification runs whole networks through these loops, and -O2 leaves most of them scalar.
$(BUILD)/ops/operators/support/%.o: FILE_CFLAGS = -O3
$(BUILD)/ops/operators/linear/depthwise_conv2d.o: FILE_CFLAGS = -O3
$(BUILD)/ops/packed_type.o: FILE_CFLAGS = -O3
$(BUILD)/ops/operators/linear/attention.o: FILE_CFLAGS = -O3

# The innermost product reads only its own fixed-size blocks, and is many times slower when the
# sanitizers watch it.
$(BUILD)/ops/operators/support/block_product.o: FILE_CFLAGS = -O3 -fno-sanitize=all

# Integer tensors wrap around.
$(BUILD)/ops/operators/elementwise/rows.o: FILE_CFLAGS = -fwrapv
