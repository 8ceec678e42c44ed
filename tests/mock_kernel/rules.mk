# Without the sanitizers, since it is loaded ahead of them.
MOCK_KERNEL = $(BUILD)/tests/libmock_kernel.so
TEST_PROGRAMS += $(MOCK_KERNEL)

$(MOCK_KERNEL): $(wildcard tests/mock_kernel/*.[ch]) daemon/counters/kbase/abi.h
	@mkdir -p $(@D)
	@echo "  CC  $@"
	@$(CC) $(PROJECT_CPPFLAGS) $(filter-out -fsanitize=%,$(PROJECT_CFLAGS)) -O1 -g -shared -fPIC \
		-fvisibility=hidden -o $@ $(filter %.c,$^) $(shell $(PKG_CONFIG) --libs jansson) -ldl
