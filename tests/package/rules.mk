# make test-package builds the package on a fresh system, and tries it on another under systemd.
# DISTRIBUTION is a release of Debian, or one of Ubuntu with a MIRROR. It takes root or sudo.
DISTRIBUTION ?= bookworm

.PHONY: test-package
test-package:
	@tools/install-packages package
	@mkdir -p $(BUILD)
	@git ls-files -z --cached --others --exclude-standard | tar --null -T - -cf $(BUILD)/source.tar
	tests/package/run $(BUILD)/source.tar $(DISTRIBUTION) $(MIRROR)
