# Checks that need Debian 13's Mesa, which is unpacked under the build folder. Neither is in CI.
#
# make test-rusticl   runs the Mali variants on Rusticl, the one driver without a GPU that executes
#                     half arithmetic and Khronos's integer dot product
# make mali-shaders   puts them through Mesa's Mali compiler, and prints its registers and spills
MESA = $(abspath $(BUILD))/mesa
HOST_ARCHITECTURE = $(shell dpkg --print-architecture)

$(MESA)/sources.list:
	@mkdir -p $(@D)
	apt-get indextargets --format 'deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $$(REPO_URI) trixie main' \
		'Label: Debian' | head -n 1 > $@

$(MESA)/%/packages.txt: $(MESA)/sources.list
	APT_SOURCES=$< tests/arm/make-sysroot $* $(@D) mesa-opencl-icd ocl-icd-libopencl1 libjansson4 \
		libcmocka0 libnettle8t64 libjpeg62-turbo libpng16-16t64 libprotobuf-c1 \
		$(if $(filter arm64,$*),mesa-drm-shim)
	ln -sfn usr/lib $(@D)/lib

.PHONY: test-rusticl mali-shaders
test-rusticl: $(MESA)/$(HOST_ARCHITECTURE)/packages.txt
	@tools/install-packages run test mesa
	@$(MAKE) -j$(JOBS) $(BUILD)/tests/unit/kernels/test_variants
	tests/mesa/run-rusticl $(<D) $(BUILD)/tests/unit/kernels/test_variants

# Mesa's Mali driver is in the arm64 package only. Its shim stands in for the GPU and runs nothing.
MALI_GPU_IDS ?= 860 7212 9093 a867
mali-shaders: $(MESA)/arm64/packages.txt
	@tools/install-packages run arm
	@$(MAKE) cross-arm64 CROSS_TARGETS=$(BUILD)/arm64/tests/mesa/build_tiles
	for id in $(MALI_GPU_IDS); do \
		tests/mesa/run-mali-compiler $(<D) $$id $(BUILD)/arm64/tests/mesa/build_tiles || exit; \
	done

$(BUILD)/tests/mesa/build_tiles: $(BUILD)/tests/mesa/build_tiles.o $(LIBRARY)
	$(LINK) -Wl,--export-dynamic-symbol=drmSyncobjExportSyncFile -o $@ $^ $(LIBRARIES)
