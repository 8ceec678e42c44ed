# The whole kill test; make test runs a short one.
KILLS ?= 200

.PHONY: test-kills
test-kills: test-setup
	@$(MAKE) -j$(JOBS) all
	NNBENCH_BUILD=$(BUILD) NNBENCH_KILLS=$(KILLS) $(PYTHON) -m pytest -s tests/http/faults/test_kills.py
