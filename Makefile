# make            build build/nnbenchd and build/nnbench
# make run        install what is missing, build, and start the daemon (ARGS=... adds flags)
# make test       the same for the tests, which run under AddressSanitizer and UBSan
# make lint       the format check, the linters and the type checkers
# make format     reformat the source
#
# A folder adds its own rules in a rules.mk.

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
MAKEFLAGS += --no-print-directory --no-builtin-rules

BUILD ?= build
JOBS ?= $(shell nproc)
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g

# GCC fuses multiply-adds on AArch64, which would change generated data and the reference.
PROJECT_CFLAGS = -std=gnu11 -ffp-contract=off -pthread -Wall -Wextra -Wshadow -Wformat=2 \
	-Wstrict-prototypes -Wmissing-prototypes -Wno-missing-field-initializers $(WERROR)
PROJECT_CPPFLAGS = -I. -I$(BUILD)/generated -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 \
	-DCL_TARGET_OPENCL_VERSION=120
ifdef SANITIZE
PROJECT_CFLAGS += -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
endif

PACKAGES = libmicrohttpd jansson sqlite3 nettle libsystemd libprotobuf-c libjpeg libpng zlib
LIBRARIES = -Wl,--as-needed $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -ldl -lm
LINK = $(CC) $(PROJECT_CFLAGS) $(CFLAGS) $(LDFLAGS)

sources_in = $(sort $(shell find $(1) -name '*.c' 2>/dev/null))
objects_of = $(patsubst %.c,$(BUILD)/%.o,$(patsubst $(BUILD)/%,%,$(1)))

# Everything but the programs' own parts goes into one archive, which the tests link too.
LIBRARY = $(BUILD)/libnnbench.a
LIBRARY_SOURCES := $(filter-out daemon/main.c api/client/%, \
	$(call sources_in,base ops formats kernels store compare api daemon))
GENERATED_SOURCES :=
GENERATED_HEADERS :=
PROGRAMS := $(BUILD)/nnbenchd
TEST_PROGRAMS :=

include $(sort $(shell find base ops formats kernels store compare api daemon systemd tests tools \
	-name rules.mk 2>/dev/null))

.PHONY: all run clean
all: $(PROGRAMS)

run:
	@tools/install-packages run
	@$(MAKE) -j$(JOBS) all
	$(BUILD)/nnbenchd $(ARGS)

clean:
	rm -rf $(BUILD)

$(BUILD)/nnbenchd: $(BUILD)/daemon/main.o $(LIBRARY)
	$(LINK) -o $@ $^ $(LIBRARIES)

$(LIBRARY): $(call objects_of,$(LIBRARY_SOURCES) $(GENERATED_SOURCES))
	@rm -f $@
	@$(AR) rcs $@ $^

define compile
	@mkdir -p $(@D)
	@echo "  CC  $<"
	@$(CC) $(PROJECT_CPPFLAGS) $(CPPFLAGS) $(PROJECT_CFLAGS) $(CFLAGS) $(FILE_CFLAGS) \
		-MMD -MP -c -o $@ $<
endef

$(BUILD)/generated/%.o: $(BUILD)/generated/%.c | $(GENERATED_HEADERS)
	$(compile)

$(BUILD)/%.o: %.c | $(GENERATED_HEADERS)
	$(compile)

-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
