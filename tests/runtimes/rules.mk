# The tests' environment keeps an older LiteRT for its reference kernels, and that wheel has no
# libLiteRt.so. So the newer one's files get a folder of their own.
LITERT_RELEASE = 2.4.1
LITERT_RECORD = $(BUILD)/litert/ai_edge_litert-$(LITERT_RELEASE).dist-info

.PHONY: litert-setup
litert-setup: test-setup
	@test -d $(LITERT_RECORD) || { rm -rf $(BUILD)/litert && $(PYTHON) -m pip install --quiet \
		--disable-pip-version-check --no-compile --no-deps --target $(BUILD)/litert \
		ai-edge-litert==$(LITERT_RELEASE); }

test: litert-setup

STAND_IN_RUNTIME = $(BUILD)/tests/libstand_in_runtime.so
TEST_PROGRAMS += $(STAND_IN_RUNTIME)

$(STAND_IN_RUNTIME): tests/runtimes/stand_in.c
	@mkdir -p $(@D)
	@echo "  CC  $@"
	@$(CC) $(PROJECT_CPPFLAGS) $(filter-out -fsanitize=%,$(PROJECT_CFLAGS)) -Wno-missing-prototypes \
		-O1 -g -shared -fPIC -o $@ $<
