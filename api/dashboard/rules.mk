DASHBOARD_FILES := $(sort $(shell find api/dashboard -name '*.html' -o -name '*.css' \
	-o -name '*.js' -o -name '*.svg'))
GENERATED_SOURCES += $(BUILD)/generated/dashboard_files.c

$(BUILD)/generated/dashboard_files.c: $(DASHBOARD_FILES) tools/embed
	@mkdir -p $(@D)
	@tools/embed DASHBOARD_FILES $(DASHBOARD_FILES) > $@
