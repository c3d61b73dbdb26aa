# The goals that install, package and cross-compile; docs/platforms.md has the details. The Makefile includes this.
PREFIX ?= /usr/local
WHEELS := build/wheels
CMAKE := $(TOOLS)/cmake
NINJA := -G Ninja --log-level=WARNING -DCMAKE_MAKE_PROGRAM="$(CURDIR)/$(TOOLS)/ninja"
toolchain = $(CURDIR)/cmake/cross/$1.cmake

.PHONY: install wheel wheel-test windows windows-wheel windows-test aarch64 aarch64-test

install: all
	$(CMAKE) --install $(BUILD) --prefix "$(PREFIX)" --strip

.deps/%-built/stamp: cmake/cross/CMakeLists.txt
	@$(INSTALL) build sources $* $*-libraries
	$(CMAKE) --fresh -S cmake/cross -B $(@D)/work $(NINJA) --toolchain "$(call toolchain,$*)"
	$(TOOLS)/ninja -C $(@D)/work -j $(JOBS) install
	@touch $@

windows aarch64: %: .deps/%-built/stamp
	@$(INSTALL) build onnxruntime $* $*-libraries
	@test -e build-$*/build.ninja || $(CMAKE) -B build-$* $(NINJA) -DANYLANE_TESTS=ON --toolchain "$(call toolchain,$*)"
	@$(TOOLS)/ninja -C build-$* -j $(JOBS) $(TARGET)
