CLIENT_SOURCES := $(call sources_in,api/client)
PROGRAMS += $(BUILD)/nnbench

$(BUILD)/nnbench: $(call objects_of,$(CLIENT_SOURCES)) $(LIBRARY)
	$(LINK) -o $@ $^ $(LIBRARIES) $(shell $(PKG_CONFIG) --libs libcurl)
