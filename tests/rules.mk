# Each tests/unit/test_*.c is one cmocka program; the other C files there are shared by all.
VENV ?= .venv
PYTHON = $(VENV)/bin/python
SANITIZED = $(BUILD)/sanitized

UNIT_SOURCES := $(call sources_in,tests/unit)
UNIT_MAINS := $(foreach file,$(UNIT_SOURCES),$(if $(filter test_%,$(notdir $(file))),$(file)))
UNIT_TESTS := $(UNIT_MAINS:%.c=$(BUILD)/%)
UNIT_SUPPORT := $(BUILD)/tests/libsupport.a

$(UNIT_SUPPORT): $(call objects_of,$(filter-out $(UNIT_MAINS),$(UNIT_SOURCES)))
	@mkdir -p $(@D)
	@rm -f $@
	@$(AR) rcs $@ $^

$(UNIT_TESTS): %: %.o $(UNIT_SUPPORT) $(LIBRARY)
	@$(LINK) -o $@ $^ $(LIBRARIES) -lcmocka

.PHONY: test test-programs test-setup
.SECONDEXPANSION:
test-programs: $$(PROGRAMS) $$(TEST_PROGRAMS) $(UNIT_TESTS)

test-setup:
	@tools/install-packages run test
	@tools/install-python $(VENV) tests/requirements.txt

# pytest runs the unit programs too, so that one run spreads everything over the cores.
test: test-setup
	@$(MAKE) -j$(JOBS) all $(BUILD)/tests/unit/kernels/test_variants
	@$(MAKE) -j$(JOBS) BUILD=$(SANITIZED) SANITIZE=1 CFLAGS="-O1 -g1" test-programs
	POCL_CACHE_DIR=$(abspath $(BUILD))/pocl-cache NNBENCH_BUILD=$(SANITIZED) NNBENCH_PLAIN_BUILD=$(BUILD) \
		$(PYTHON) -m pytest -n $(JOBS) --dist loadfile --no-loadscope-reorder $(TESTS)
