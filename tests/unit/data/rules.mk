# Runs all ten built-in networks in every type on the reference, which takes minutes for each seed.
SEEDS ?= 1

.PHONY: test-liveness
test-liveness: $(BUILD)/tests/unit/data/test_liveness
	$< $(SEEDS)
