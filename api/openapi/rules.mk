OPENAPI_SCHEMAS := $(sort $(wildcard api/openapi/*.json))
GENERATED_SOURCES += $(BUILD)/generated/openapi_schemas.c

$(BUILD)/generated/openapi_schemas.c: $(OPENAPI_SCHEMAS) tools/embed
	@mkdir -p $(@D)
	@tools/embed OPENAPI_SCHEMAS $(OPENAPI_SCHEMAS) > $@
