# The goals that install, package and cross-compile; docs/platforms.md has the details. The Makefile includes this.
PREFIX ?= /usr/local
WHEELS := build/wheels
CMAKE := $(TOOLS)/cmake
GENERATE := -G Ninja --log-level=WARNING -DCMAKE_MAKE_PROGRAM="$(CURDIR)/$(TOOLS)/ninja"
toolchain = $(CURDIR)/cmake/cross/$1.cmake
# $(call build_wheel,NAME) builds in build-NAME-wheel.
build_wheel = rm -f build-$1-wheel/*.whl && PATH="$(CURDIR)/$(TOOLS):$$PATH" CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) \
	$(PYTHON) -m pip wheel . --no-deps -w build-$1-wheel -C build-dir=build-$1-wheel

.PHONY: install wheel wheel-test windows windows-wheel windows-test aarch64 aarch64-test

install: all
	$(CMAKE) --install $(BUILD) --prefix "$(PREFIX)" --strip

# auditwheel refuses the tag if anything needs a newer system. FFmpeg is the user's own, and optional.
wheel:
	@$(INSTALL) build python wheel
	$(call build_wheel,linux) -C cmake.define.CMAKE_C_COMPILER="$(CURDIR)/.deps/wheel/bin/x86_64-conda-linux-gnu-gcc"
	PATH="$(CURDIR)/.deps/wheel/bin:$$PATH" auditwheel repair --plat manylinux_2_17_x86_64 --only-plat \
		--exclude 'libav*' -w $(WHEELS) build-linux-wheel/*.whl

wheel-test: wheel
	@$(INSTALL) test
	tools/test-env pytest tests/platforms/check_wheel.py

.deps/%-built/stamp: cmake/cross/CMakeLists.txt
	@$(INSTALL) build sources $* $*-libraries
	$(CMAKE) --fresh -S cmake/cross -B $(@D)/work $(GENERATE) --toolchain "$(call toolchain,$*)"
	$(TOOLS)/ninja -C $(@D)/work -j $(JOBS) install
	@touch $@

windows aarch64: %: .deps/%-built/stamp
	@$(INSTALL) build onnxruntime $* $*-libraries
	@test -e build-$*/build.ninja || $(CMAKE) -B build-$* $(GENERATE) -DANYLANE_TESTS=ON --toolchain "$(call toolchain,$*)"
	@$(TOOLS)/ninja -C build-$* -j $(JOBS) $(TARGET)

windows-wheel: .deps/windows-built/stamp
	@$(INSTALL) build onnxruntime python windows windows-libraries windows-python
	$(call build_wheel,windows) -C cmake.toolchain-file="$(call toolchain,windows)" -C cmake.python-hints=false \
		-C wheel.tags=cp311-abi3-win_amd64
	mkdir -p $(WHEELS) && cp build-windows-wheel/*.whl $(WHEELS)

# Windows' own Python runs these on the unpacked wheel. Its pip has no network, so it is handed NumPy.
# What is left out needs fork and signals, FFmpeg, symbolic links (which Wine does not make), Linux's wording of an
# error, or the build folder's example.
WINDOWS_SUITES ?= tests/platforms/check_wheel.py tests/python tests/command \
	-k 'not (test_processes or test_video or test_hub or (failures_say_why and directory) or through_a_link or the_c_example)'
WINDOWS_SITE := $(CURDIR)/build-windows-wheel/site
windows-test: windows windows-wheel
	@$(INSTALL) test wine
	tools/wine cmd /c ver
	BUILD=build-windows $(TOOLS)/ctest --test-dir build-windows --output-on-failure -j $(JOBS)
	BUILD=build-windows tools/test-env pytest tests/platforms/check_msvc.py
	rm -rf "$(WINDOWS_SITE)" && $(PYTHON) -m zipfile -e build-windows-wheel/*.whl "$(WINDOWS_SITE)"
	$(PYTHON) -m pip download -q --platform win_amd64 --only-binary :all: -d build-windows-wheel/needs numpy
	tools/test-env env PYTHONPATH="Z:$(WINDOWS_SITE)" WINEPATH="Z:$(WINDOWS_SITE)/anylane" PIP_NO_INDEX=1 \
		PIP_FIND_LINKS="Z:$(CURDIR)/build-windows-wheel/needs" PYTHONUTF8=1 \
		tools/wine .deps/windows-python/python.exe -m pytest -p no:cacheprovider $(WINDOWS_SUITES)

# No Vulkan driver runs under qemu here, so these are the CPU's tests.
aarch64-test: aarch64 develop
	BUILD=build-aarch64 $(TOOLS)/ctest --test-dir build-aarch64 --output-on-failure -j $(JOBS)
	tools/test-env sh -c 'PATH="$$PWD/build-aarch64/emulated:$$PATH" pytest tests/command/test_pictures.py --device cpu'
