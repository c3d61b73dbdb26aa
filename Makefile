# The front of the CMake build. Each goal first installs what it needs into .deps; docs/building.md has the details.
BUILD ?= build$(if $(SANITIZE),-$(SANITIZE))
JOBS ?= $(shell nproc)
export BUILD

INSTALL := python3 tools/install_dependencies.py
TOOLS := .deps/build/bin
PYTHON := .deps/python/bin/python
DEVELOP_OPTIONS := -DANYLANE_TESTS=ON -DANYLANE_PYTHON=ON -DPython_EXECUTABLE="$(CURDIR)/$(PYTHON)"
SANITIZERS_address := address,undefined
SANITIZERS_thread := thread
SANITIZERS_fuzz := fuzzer-no-link,address,undefined
# Python was built without the sanitizer, and never frees some things. The C++ library is for ONNX Runtime's exceptions.
PRELOAD_address = ASAN_OPTIONS=detect_leaks=0:malloc_context_size=0:quarantine_size_mb=16 \
	LD_PRELOAD="$(shell $(CC) -print-file-name=libasan.so) $(CURDIR)/.deps/test/lib/libstdc++.so.6"

# $(call configure,OPTIONS) leaves a configured folder alone unless the options are new to it.
configure = grep -qsFx -e '$1' $(BUILD)/options || { $(TOOLS)/cmake -B $(BUILD) -G Ninja --log-level=WARNING \
	-DCMAKE_MAKE_PROGRAM="$(CURDIR)/$(TOOLS)/ninja" -DANYLANE_SANITIZE=$(SANITIZERS_$(SANITIZE)) $1 && echo '$1' >> $(BUILD)/options; }
compile = $(TOOLS)/ninja -C $(BUILD) -j $(JOBS)

# FILES narrows format and lint to some files or folders.
sources = $(wildcard $(filter $1,$(shell git ls-files --cached --others --exclude-standard $(FILES))))
C_FILES = $(call sources,%.c %.h %.hpp %.cpp)
PYTHON_FILES = $(call sources,%.py %.pyi)
# $(call each,COMMAND,FILES) does nothing when there are no files.
each = $(if $2,@echo $(firstword $1); echo $2 | tools/test-env xargs $3 $1)

.NOTPARALLEL:
.PHONY: all develop demo bench families radeon test test-c test-frameworks test-subgroups races fuzz format lint clean

all:
	@$(INSTALL) build
	@$(call configure,-DCMAKE_BUILD_TYPE=Release)
	@$(compile) $(TARGET)

# Everything, the Python package and the C tests included, or just TARGET.
develop:
	@$(INSTALL) build test onnxruntime opencl
	@$(call configure,$(DEVELOP_OPTIONS))
	@$(compile) $(TARGET)

DEMO_MODEL = $(BUILD)/demo/resnet18.onnx
# A cup of coffee, by Rachel Michetti (CC0).
DEMO_PICTURE = $(shell $(PYTHON) -c 'import skimage.data; print(skimage.data.data_dir)')/coffee.png

$(DEMO_MODEL): examples/fetch_resnet.py
	@$(INSTALL) demo
	$(PYTHON) $< timm/resnet18.a1_in1k $@

demo: all $(DEMO_MODEL)
	$(BUILD)/bin/anylane classify $(DEMO_MODEL) "$(DEMO_PICTURE)"
	$(BUILD)/bin/anylane bench $(DEMO_MODEL)

bench: develop
	@$(INSTALL) bench
	PYTHONPATH=$(BUILD)/python .deps/bench/bin/python -m bench $(ARGUMENTS)

families: develop
	@$(INSTALL) families
	VALIDATE=0 tools/test-env .deps/families/bin/python -m bench.families $(ARGUMENTS)

# MODELS stands in for the benchmark suite.
radeon: develop
	@$(INSTALL) radeon
	@$(compile) radeon_report
	$(if $(MODELS),,$(MAKE) bench ARGUMENTS=--build-only)
	python3 tools/radeon_report.py $(or $(MODELS),build/models/*.onnx) $(ARGUMENTS)

test-c: develop
	$(TOOLS)/ctest --test-dir $(BUILD) --output-on-failure -j $(JOBS)

test: test-c
	@$(INSTALL) video
	$(PRELOAD_$(SANITIZE)) tools/test-env pytest -n $(JOBS) --ignore tests/frameworks
	$(MAKE) test-frameworks

# With PyTorch, ultralytics and Ray, which have a Python of their own.
test-frameworks: develop
	@$(INSTALL) frameworks
	$(PRELOAD_$(SANITIZE)) tools/test-env .deps/frameworks/bin/python -m pytest -n $(JOBS) tests/frameworks

# lavapipe's subgroups have a lane for every 32 bits of its vectors, and its name says how many those are.
test-subgroups: develop
	@$(INSTALL) old-lavapipe
	LP_NATIVE_VECTOR_WIDTH=512 tools/test-env $(BUILD)/tests/test_kernels_vulkan --device "512 bits" --variant fp16
	for bits in 128 512; do LP_NATIVE_VECTOR_WIDTH=$$bits tools/test-env \
		pytest -n $(JOBS) tests/random_graphs -k match --device llvmpipe || exit; done

# The C tests that use threads, under ThreadSanitizer.
THREAD_TESTS := test_api_threads test_cpu_sharing test_cpu_thread_pool test_vulkan_backend
races:
	$(MAKE) develop SANITIZE=thread BUILD=build-thread TARGET="$(THREAD_TESTS)"
	BUILD=build-thread $(TOOLS)/ctest --test-dir build-thread --output-on-failure -j $(JOBS) -R "$$(echo $(THREAD_TESTS) | tr ' ' '|')"

fuzz: develop
	@$(INSTALL) lint
	CC="$(CURDIR)/.deps/lint/bin/clang-22" $(MAKE) develop SANITIZE=fuzz BUILD=build-fuzz TARGET=fuzz
	tools/test-env env PYTHONPATH=$(BUILD)/python:tests python -m fuzz build-fuzz $(ARGUMENTS)

format:
	@$(INSTALL) lint
	$(call each,clang-format -i,$(C_FILES))
	$(call each,ruff check --fix-only --quiet,$(PYTHON_FILES))
	$(call each,ruff format --quiet,$(PYTHON_FILES))

lint:
	@$(INSTALL) build test onnxruntime opencl lint
	$(call each,clang-format --dry-run --Werror,$(C_FILES))
	$(call each,ruff format --check,$(PYTHON_FILES))
	$(call each,ruff check,$(PYTHON_FILES))
	$(call each,mypy,$(filter-out tests/%,$(PYTHON_FILES)))
	@$(call configure,$(DEVELOP_OPTIONS) -DANYLANE_WERROR=ON)
	@$(compile) $(TARGET)
	$(call each,clang-tidy --quiet -p $(BUILD),$(filter %.c,$(C_FILES)),-n 1 -P $(JOBS))

clean:
	rm -rf $(BUILD)

include tools/platforms.mk
