TEST_PROGRAMS += $(BUILD)/tests/calendar_shift.so

# Without the sanitizers, since it is loaded ahead of them.
$(BUILD)/tests/calendar_shift.so: tests/http/service/calendar_shift.c
	@mkdir -p $(@D)
	@$(CC) -D_GNU_SOURCE -Wall -Wextra $(WERROR) $(CFLAGS) -shared -fPIC -o $@ $<

# Over a minute long, so not part of `make test`.
.PHONY: test-openapi
test-openapi: test-setup
	@$(MAKE) -j$(JOBS) $(BUILD)/nnbenchd
	$(PYTHON) tests/bench/conformance.py --daemon $(BUILD)/nnbenchd
