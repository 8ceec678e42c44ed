# Checks that need a newer Mesa than Debian 12's, which is unpacked under the build folder. Neither
# is in CI.
#
# make test-rusticl   runs the Mali variants on Debian 13's Rusticl, the one driver without a GPU
#                     that executes half arithmetic and Khronos's integer dot product
# make mali-shaders   puts the default kernels through the Mali compiler of trixie-backports, and
#                     fails on a crash, a spill or scratch memory (ARGS=... filters them)
MESA = $(abspath $(BUILD))/mesa
HOST_ARCHITECTURE = $(shell dpkg --print-architecture)

debian_source = apt-get indextargets 'Label: Debian' --format \
	'deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $$(REPO_URI) $(1) main' | head -n 1

$(MESA)/sources.list:
	@mkdir -p $(@D)
	$(call debian_source,trixie) > $@

$(MESA)/backports.list: $(MESA)/sources.list
	{ cat $< && $(call debian_source,trixie-backports); } > $@

$(MESA)/$(HOST_ARCHITECTURE)/packages.txt: $(MESA)/sources.list
	APT_SOURCES=$< tests/arm/make-sysroot $(HOST_ARCHITECTURE) $(@D) mesa-opencl-icd ocl-icd-libopencl1 \
		libjansson4 libcmocka0 libnettle8t64 libjpeg62-turbo libpng16-16t64 libprotobuf-c1
	ln -sfn usr/lib $(@D)/lib

# Mesa's Mali driver is in the arm64 package only. Its shim stands in for the GPU and runs nothing.
$(MESA)/mali/packages.txt: $(MESA)/backports.list
	APT_SOURCES=$< tests/arm/make-sysroot arm64 $(@D) mesa-opencl-icd/trixie-backports \
		mesa-drm-shim/trixie-backports ocl-icd-opencl-dev
	ln -sfn usr/lib $(@D)/lib

.PHONY: test-rusticl mali-shaders
test-rusticl: $(MESA)/$(HOST_ARCHITECTURE)/packages.txt
	@tools/install-packages run test mesa
	@$(MAKE) -j$(JOBS) $(BUILD)/tests/unit/kernels/test_variants
	tests/mesa/run-rusticl $(<D) $(BUILD)/tests/unit/kernels/test_variants

mali-shaders: $(MESA)/mali/packages.txt
	@tools/install-packages run arm
	@$(MAKE) -j$(JOBS) $(BUILD)/tests/mesa/default_kernels $(MESA)/compile_kernels
	python3 tests/mesa/mali_shaders.py $(BUILD) $(ARGS)

$(BUILD)/tests/mesa/default_kernels: $(BUILD)/tests/mesa/default_kernels.o $(LIBRARY)
	$(LINK) -o $@ $^ $(LIBRARIES)

$(MESA)/compile_kernels: tests/mesa/compile_kernels.c $(MESA)/mali/packages.txt
	$(TRIPLET_arm64)-gcc $(PROJECT_CPPFLAGS) $(PROJECT_CFLAGS) -idirafter $(MESA)/mali/usr/include \
		-o $@ $< $(MESA)/mali/usr/lib/$(TRIPLET_arm64)/libOpenCL.so \
		-Wl,--allow-shlib-undefined,--export-dynamic-symbol=drmSyncobjExportSyncFile
