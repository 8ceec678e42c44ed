# Any build of Chart.js 3 or 4 that sets the global Chart will do. Its name differs between them.
CHART_JS ?= $(firstword $(wildcard $(addprefix /usr/share/javascript/chart.js/, \
	chart.min.js chart.umd.min.js chart.umd.js chart.js)))

DASHBOARD_FILES := $(sort $(shell find api/dashboard -name '*.html' -o -name '*.css' \
	-o -name '*.js' -o -name '*.svg'))
GENERATED_SOURCES += $(BUILD)/generated/dashboard_files.c

ifneq ($(words $(DASHBOARD_FILES)),$(words $(sort $(notdir $(DASHBOARD_FILES)))))
$(error Files are embedded by base name, and two under api/dashboard have the same one)
endif

$(BUILD)/generated/chart.min.js: $(CHART_JS)
	$(if $<,,$(error Chart.js was not found: install libjs-chart.js, or set CHART_JS to its file))
	@mkdir -p $(@D)
	@cp $< $@

$(BUILD)/generated/dashboard_files.c: $(DASHBOARD_FILES) $(BUILD)/generated/chart.min.js tools/embed
	@tools/embed DASHBOARD_FILES $(filter-out tools/embed,$^) > $@

# NODE_PATH lets a Node.js that is not Debian's find Debian's modules.
.PHONY: lint-js
lint-js: export NODE_PATH := /usr/share/nodejs:/usr/lib/nodejs
lint-js:
	eslint --format unix api/dashboard
	tsc --project api/dashboard/jsconfig.json
