# make test-arm cross-builds for arm64 and armhf, and runs the tests that need no OpenCL device
# under qemu-user. ARM_ARCHITECTURES picks one of the two.
ARM_ARCHITECTURES ?= arm64 armhf
CROSS_TARGETS ?= all unit-programs
TRIPLET_arm64 = aarch64-linux-gnu
TRIPLET_armhf = arm-linux-gnueabihf

# ONNX's definition suits every architecture, and comes from the machine itself.
SYSROOT_PACKAGES = $(filter-out libonnx-dev,$(filter %-dev,$(file <tools/packages/run.core.txt))) \
	libcmocka-dev opencl-c-headers
sysroot_of = $(abspath $(BUILD))/sysroot-$(1)

$(BUILD)/sysroot-%/packages.txt: tests/arm/make-sysroot
	tests/arm/make-sysroot $* $(@D) $(SYSROOT_PACKAGES)

cross-%: $(BUILD)/sysroot-%/packages.txt
	@PKG_CONFIG_SYSROOT_DIR=$(call sysroot_of,$*) \
		PKG_CONFIG_LIBDIR=$(call sysroot_of,$*)/usr/lib/$(TRIPLET_$*)/pkgconfig:$(call sysroot_of,$*)/usr/share/pkgconfig \
		$(MAKE) -j$(JOBS) BUILD=$(BUILD)/$* AR=$(TRIPLET_$*)-ar \
		CC="$(CROSS_WRAPPER) $(TRIPLET_$*)-gcc --sysroot=$(call sysroot_of,$*)" $(CROSS_TARGETS)

.PHONY: unit-programs test-arm
.SECONDEXPANSION:
unit-programs: $$(UNIT_TESTS)

test-arm: test-setup
	@tools/install-packages arm
	@$(MAKE) -j$(JOBS) all
	@$(MAKE) $(ARM_ARCHITECTURES:%=cross-%)
	NNBENCH_BUILD=$(BUILD) NNBENCH_ARM="$(ARM_ARCHITECTURES)" $(PYTHON) -m pytest -n $(JOBS) tests/arm
