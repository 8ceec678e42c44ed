# make fuzz         runs each reader's libFuzzer target in turn, under AddressSanitizer and UBSan
# make fuzz FUZZ_TARGETS=onnx FUZZ_SECONDS=60
#
# Corpora grow in build/fuzz/corpus, and an input that fails is kept in build/fuzz.
FUZZ_TARGETS ?= tflite onnx gguf npy image text job
FUZZ_SECONDS ?= 600
FUZZ_CC ?= clang
FUZZ_BUILD = $(BUILD)/fuzz
FUZZ_SOURCES := $(call sources_in,base ops formats) api/http/json_body.c api/http/token_file.c \
	daemon/config.c kernels/options.c tests/fuzz/exercise.c

$(BUILD)/fuzz_%: $(BUILD)/tests/fuzz/fuzz_%.o $(BUILD)/libfuzzed.a
	@$(LINK) -fsanitize=fuzzer -o $@ $^ $(LIBRARIES)

$(BUILD)/libfuzzed.a: $(call objects_of,$(FUZZ_SOURCES) $(BUILD)/generated/onnx.pb-c.c)
	@rm -f $@
	@$(AR) rcs $@ $^

.PHONY: fuzz fuzz-programs
fuzz-programs:
	@$(MAKE) BUILD=$(FUZZ_BUILD) CC="$(FUZZ_CC)" SANITIZE=1 \
		CFLAGS="-O1 -g -fsanitize=fuzzer-no-link" $(FUZZ_TARGETS:%=$(FUZZ_BUILD)/fuzz_%)

fuzz: test-setup all fuzz-programs
	PYTHONPATH=tests NNBENCH_BUILD=$(BUILD) $(PYTHON) tests/fuzz/seeds.py $(FUZZ_BUILD)/corpus
	set -e; for target in $(FUZZ_TARGETS); do \
		$(FUZZ_BUILD)/fuzz_$$target -max_total_time=$(FUZZ_SECONDS) -timeout=30 \
			-print_final_stats=1 -artifact_prefix=$(FUZZ_BUILD)/$$target- \
			-dict=$(FUZZ_BUILD)/corpus/$$target.dict $(FUZZ_BUILD)/corpus/$$target; \
	done
