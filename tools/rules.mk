tracked = $(shell git ls-files --cached --others --exclude-standard $(1))
C_FILES = $(call tracked,'*.c' '*.h' '*.cpp')
SHELL_SCRIPTS = $(shell grep -lE '^\#!/(usr/)?bin/(env )?(ba)?sh' $(tracked)) $(call tracked,'*.bash')
TYPED_PYTHON = $(filter-out %/conftest.py,$(shell git ls-files '*.py' | grep -v '/test_'))

# The analyzer's default of 225,000 nodes for each function would take most of CI's time.
ANALYZER = -Xclang -analyzer-config -Xclang max-nodes=15000

.PHONY: lint lint-setup lint-format lint-python lint-shell lint-c format
lint-setup: test-setup
	@tools/install-packages lint bench
	@tools/install-python $(VENV) tools/lint-requirements.txt

lint: lint-setup
	@$(MAKE) -j$(JOBS) --output-sync lint-format lint-python lint-shell lint-js lint-c

lint-format:
	@clang-format --dry-run --Werror $(C_FILES)
	$(VENV)/bin/ruff format --check .

lint-python:
	$(VENV)/bin/ruff check .
	@$(VENV)/bin/mypy $(TYPED_PYTHON)

lint-shell:
	shellcheck $(SHELL_SCRIPTS)

# A stamp for each file, so that a second run checks only what has changed.
lint-c:
	@$(MAKE) $(patsubst %,$(BUILD)/tidy/%.passed,$(filter %.c,$(C_FILES)))

.SECONDEXPANSION:
$(BUILD)/tidy/%.passed: % .clang-tidy | $$(GENERATED_HEADERS)
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- -std=gnu11 -fno-caret-diagnostics $(PROJECT_CPPFLAGS) $(ANALYZER)
	@$(CC) $(PROJECT_CPPFLAGS) -MM -MP -MT $@ -MF $(@:.passed=.d) $<
	@touch $@

format: lint-setup
	@clang-format -i $(C_FILES)
	$(VENV)/bin/ruff format .
