# Both start a real Slurm in namespaces of their own, which takes root or sudo.
.PHONY: farm-setup farm-demo test-farm
farm-setup:
	@tools/install-packages run farm
	@tools/install-python $(VENV) tests/requirements.txt
	@$(MAKE) -j$(JOBS) all

farm-demo: farm-setup
	@NNBENCH_BUILD=$(BUILD) tests/farm/isolated env PYTHONPATH=tests $(PYTHON) tests/farm/demo.py

test-farm: farm-setup
	NNBENCH_BUILD=$(BUILD) tests/farm/isolated $(PYTHON) -m pytest -p no:cacheprovider \
		tests/farm/test_slurm.py tests/farm/test_slurm_requeue.py
