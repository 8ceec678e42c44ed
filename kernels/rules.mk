KERNEL_FILES := $(sort $(shell find kernels/cl -name '*.cl' -o -name '*.h'))
GENERATED_SOURCES += $(BUILD)/generated/kernel_files.c

$(BUILD)/generated/kernel_files.c: $(KERNEL_FILES) tools/embed
	@mkdir -p $(@D)
	@tools/embed KERNEL_FILES $(KERNEL_FILES) > $@
