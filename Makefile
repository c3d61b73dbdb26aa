# The front of the CMake build. Each goal first installs what it needs into .deps; docs/building.md has the details.
BUILD ?= build$(if $(SANITIZE),-$(SANITIZE))
JOBS ?= $(shell nproc)
export BUILD

INSTALL := python3 tools/install_dependencies.py
TOOLS := $(CURDIR)/.deps/build/bin
PYTHON := $(CURDIR)/.deps/python/bin/python
SANITIZERS_address := address,undefined
SANITIZERS_thread := thread

# $(call configure,OPTIONS) leaves a configured folder alone unless the options are new to it.
configure = grep -qsFx -e '$1' $(BUILD)/options || { $(TOOLS)/cmake -B $(BUILD) -G Ninja --log-level=WARNING \
	-DCMAKE_MAKE_PROGRAM=$(TOOLS)/ninja -DANYLANE_SANITIZE=$(SANITIZERS_$(SANITIZE)) $1 && echo '$1' >> $(BUILD)/options; }
compile = $(TOOLS)/ninja -C $(BUILD) -j $(JOBS)

.PHONY: all develop test format clean

all:
	@$(INSTALL) build
	@$(call configure,-DCMAKE_BUILD_TYPE=Release)
	@$(compile) $(TARGET)

# Everything, the Python package and the C tests included, or just TARGET.
develop:
	@$(INSTALL) build test
	@$(call configure,-DANYLANE_TESTS=ON -DANYLANE_PYTHON=ON -DPython_EXECUTABLE=$(PYTHON))
	@$(compile) $(TARGET)

test: develop
	$(TOOLS)/ctest --test-dir $(BUILD) --output-on-failure -j $(JOBS)
	tools/test-env pytest -n $(JOBS)

clean:
	rm -rf $(BUILD)
