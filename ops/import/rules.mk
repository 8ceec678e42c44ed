# The ONNX reader's message types come from the system's copy of the format's definition.
# Ubuntu 22.04 has it only in the Python package.
ONNX_PROTO ?= $(firstword \
	$(wildcard /usr/include/onnx/onnx.proto /usr/lib/python3/dist-packages/onnx/onnx.proto) \
	/usr/include/onnx/onnx.proto)
PROTOC_C ?= protoc-c

GENERATED_SOURCES += $(BUILD)/generated/onnx.pb-c.c
GENERATED_HEADERS += $(BUILD)/generated/onnx.pb-c.h

$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: $(dir $(ONNX_PROTO))%.proto
	@mkdir -p $(@D)
	@echo "  GEN $<"
	@$(PROTOC_C) --proto_path=$(<D) --c_out=$(@D) $<

$(ONNX_PROTO):
	@test -e $@ || { echo "$@ is missing: run tools/install-packages run, or set ONNX_PROTO."; false; }
