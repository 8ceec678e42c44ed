TEST_PROGRAMS += $(BUILD)/tests/models/run_jobs

$(BUILD)/tests/models/run_jobs: $(BUILD)/tests/models/run_jobs.o $(LIBRARY)
	@$(LINK) -o $@ $^ $(LIBRARIES)
