# A test OpenCL driver. It is never sanitized, so that any build of the daemon can load it.
MOCK_DRIVER = $(BUILD)/tests/libmock_opencl.so
TEST_PROGRAMS += $(MOCK_DRIVER)

$(MOCK_DRIVER): $(wildcard tests/mock/*.c tests/mock/*.h)
	@mkdir -p $(@D)
	@echo "  CC  $@"
	@$(CC) $(PROJECT_CPPFLAGS) $(filter-out -fsanitize=%,$(PROJECT_CFLAGS)) -O1 -g -shared -fPIC \
		-fvisibility=hidden -o $@ $(filter %.c,$^) $(shell $(PKG_CONFIG) --libs jansson) -ldl
