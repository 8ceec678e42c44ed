# The ONNX reader's message types come from the system's copy of the format's definition.
ONNX_PROTO ?= /usr/include/onnx/onnx.proto
PROTOC_C ?= protoc-c

GENERATED_SOURCES += $(BUILD)/generated/onnx.pb-c.c
GENERATED_HEADERS += $(BUILD)/generated/onnx.pb-c.h

$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: $(dir $(ONNX_PROTO))%.proto
	@mkdir -p $(@D)
	@echo "  GEN $<"
	@$(PROTOC_C) --proto_path=$(<D) --c_out=$(@D) $<
