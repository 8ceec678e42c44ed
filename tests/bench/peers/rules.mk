# make bench [MNN=folder] [TORCH=python] [GGUF=folder LLAMA_BENCH=program] [BENCH_ARGS=...]
# compares nnbenchd with its peers; see docs/performance.md.
# MNN's folder holds its source, and a build/libMNN.so that has OpenCL.
PEERS = $(BUILD)/tests/bench/peers

$(PEERS)/opencl_peer: $(PEERS)/opencl_peer.o $(LIBRARY)
	$(LINK) -o $@ $^ -lclblast -lOpenCL -lm

$(PEERS)/mnn_peer: tests/bench/peers/mnn_peer.cpp
	@mkdir -p $(@D)
	$(CXX) -O1 -Wall -Wextra -o $@ $< -isystem $(MNN)/include -isystem $(MNN)/schema/current \
		-isystem $(MNN)/3rd_party/flatbuffers/include -L$(MNN)/build -lMNN \
		-Wl,-rpath,$(abspath $(MNN)/build)

.PHONY: bench
bench:
	@tools/install-packages run bench
	@$(MAKE) -j$(JOBS) all $(PEERS)/opencl_peer $(if $(MNN),$(PEERS)/mnn_peer)
	/usr/bin/python3 tests/bench/peers/compare.py --build $(BUILD) $(if $(MNN),--mnn $(MNN)) \
		$(if $(TORCH),--torch $(TORCH)) $(if $(GGUF),--gguf $(GGUF)) \
		$(if $(LLAMA_BENCH),--llama-bench $(LLAMA_BENCH)) $(BENCH_ARGS)
