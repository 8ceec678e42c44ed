# make install    install under PREFIX, or stage that in DESTDIR; make uninstall takes it away
# make deb        build a Debian package into the build folder
PREFIX ?= /usr/local
SYSCONFDIR ?= $(if $(filter /usr /usr/,$(PREFIX)),/etc,$(PREFIX)/etc)
UNITDIR ?= $(PREFIX)/lib/systemd/system
UDEVDIR ?= $(PREFIX)/lib/udev/rules.d
DOCDIR = $(PREFIX)/share/doc/nnbenchd
INSTALLED_CONFIG = $(DESTDIR)$(SYSCONFDIR)/nnbenchd/nnbenchd.conf

# Each entry is SOURCE:DESTINATION.
INSTALL_PROGRAMS = $(BUILD)/nnbenchd:$(PREFIX)/bin/nnbenchd $(BUILD)/nnbench:$(PREFIX)/bin/nnbench
INSTALL_WITH_PATHS = systemd/nnbenchd.service:$(UNITDIR)/nnbenchd.service \
	systemd/nnbenchd.8:$(PREFIX)/share/man/man8/nnbenchd.8 \
	systemd/nnbenchd.conf:$(DOCDIR)/examples/nnbenchd.conf
INSTALL_AS_THEY_ARE = systemd/nnbenchd.socket:$(UNITDIR)/nnbenchd.socket \
	systemd/nnbenchd.sysusers:$(PREFIX)/lib/sysusers.d/nnbenchd.conf \
	systemd/60-nnbenchd.rules:$(UDEVDIR)/60-nnbenchd.rules \
	api/client/nnbench.1:$(PREFIX)/share/man/man1/nnbench.1 \
	api/client/nnbench.bash:$(PREFIX)/share/bash-completion/completions/nnbench \
	$(foreach file,$(shell find docs -type f),$(file):$(file:docs/%=$(DOCDIR)/%)) \
	$(foreach file,$(shell find systemd -path 'systemd/farm/*' -type f ! -name rules.mk), \
		$(file):$(file:systemd/%=$(DOCDIR)/examples/%))
INSTALL_ALL = $(INSTALL_PROGRAMS) $(INSTALL_WITH_PATHS) $(INSTALL_AS_THEY_ARE)

source_of = $(word 1,$(subst :, ,$(1)))
destination_of = "$(DESTDIR)$(word 2,$(subst :, ,$(1)))"

# The blank line makes each expansion a command of its own.
define install_entry
	@install -D -m $$(test -x $(call source_of,$(1)) && echo 755 || echo 644) \
		$(call source_of,$(1)) $(call destination_of,$(1))

endef

.PHONY: install uninstall deb
install: all
	$(foreach entry,$(INSTALL_ALL),$(call install_entry,$(entry)))
	@sed -i -e 's,/usr/\(bin\|share\)/,$(PREFIX)/\1/,' -e 's|/etc/nnbenchd/|$(SYSCONFDIR)/nnbenchd/|' \
		$(foreach entry,$(INSTALL_WITH_PATHS),$(call destination_of,$(entry)))
	@test -e "$(INSTALLED_CONFIG)" || \
		install -D -m 644 "$(DESTDIR)$(DOCDIR)/examples/nnbenchd.conf" "$(INSTALLED_CONFIG)"
	@echo "Installed under $(DESTDIR)$(PREFIX)."

# The config file and the state folder stay.
uninstall:
	@rm -f $(foreach entry,$(INSTALL_ALL),$(call destination_of,$(entry)))
	@rm -rf "$(DESTDIR)$(DOCDIR)"

# dpkg-buildpackage cleans the tree and writes beside it, so it gets a copy.
DEB_TREE = $(BUILD)/deb/nnbenchd
deb:
	@tools/install-packages run deb
	@rm -rf $(DEB_TREE) && mkdir -p $(DEB_TREE)
	@cp -a $(filter-out build $(firstword $(subst /, ,$(BUILD))) tests,$(wildcard *)) $(DEB_TREE)
	cd $(DEB_TREE) && env -u MAKEFLAGS -u BUILD dpkg-buildpackage -b --no-sign --jobs=$(JOBS)
	@mv $(BUILD)/deb/*.deb $(BUILD)/ && rm -rf $(BUILD)/deb
	@ls $(BUILD)/nnbenchd_*.deb
