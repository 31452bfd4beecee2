# Shortcuts over CMake. `make run PACKAGES=` installs nothing.
BUILD ?= build
JOBS ?= $(shell nproc)
include packaging/debian.mk
PACKAGES ?= $(COMPILER) cmake ca-certificates python3 $(LIBRARIES) libcmocka-dev
TEST_PACKAGES = $(if $(PACKAGES),python3-numpy python3-pandas python3-pil python3-sklearn python3-yaml)

PEERS = $(BUILD)/peers/bin/python
WHEEL_TOOLS = $(BUILD)/wheel-tools/bin

.PHONY: build run test deb bundle portable test-portable wheel test-wheel bench step-costs reproduce peers configure libraries clean

build: configure
	cmake --build $(BUILD) --parallel $(JOBS) --target clrun

run: build
	$(BUILD)/clrun experiments/permuted_mnist.yaml

test: PACKAGES_TOO = $(TEST_PACKAGES)
test: configure
	cmake --build $(BUILD) --parallel $(JOBS)
	cd $(BUILD) && ctest --parallel $(JOBS) --output-on-failure $(CTEST_OPTIONS)

deb: PACKAGES_TOO = $(if $(PACKAGES),dpkg-dev file)
deb: build
	cd $(BUILD) && cpack

# What the portable archive and the wheel both hold.
bundle: configure
	@scripts/install-packages $(if $(PACKAGES),$(BUNDLING) xz-utils)
	cmake --build $(BUILD) --parallel $(JOBS) --target bundle

portable: bundle
	cmake -P $(BUILD)/packaging/archive.cmake

test-portable: portable
	@scripts/install-packages $(TEST_PACKAGES)
	CLRUN=$(BUILD)/clrun PYTHONPATH=tests/cli python3 -B -m unittest discover tests/portable

wheel: bundle $(WHEEL_TOOLS)/auditwheel
	rm -f $(BUILD)/clrun-*.whl
	$(WHEEL_TOOLS)/python -m pip wheel . --quiet --disable-pip-version-check --no-deps --no-build-isolation \
		--wheel-dir $(BUILD) --config-settings cmake.define.CLR_BUILD="$$(realpath $(BUILD))"
	@ls $(BUILD)/clrun-*.whl

test-wheel: wheel
	@scripts/install-packages $(TEST_PACKAGES)
	CLRUN=$(BUILD)/clrun PYTHONPATH=tests/cli $(WHEEL_TOOLS)/python -B -m unittest discover tests/wheel

$(WHEEL_TOOLS)/auditwheel: packaging/wheel/requirements.txt
	@scripts/install-packages $(if $(PACKAGES),python3-venv)
	python3 -m venv $(BUILD)/wheel-tools
	$(WHEEL_TOOLS)/python -m pip install --quiet --disable-pip-version-check --no-compile -r $<
	touch $@

step-costs: configure
	cmake --build $(BUILD) --parallel $(JOBS) --target step_costs
	$(BUILD)/step_costs

bench: peers
	$(PEERS) -B bench/mlps.py $(BUILD)
	$(PEERS) -B bench/convolutions.py $(BUILD)
	$(PEERS) -B bench/vits.py $(BUILD)
	$(PEERS) -B bench/scaling.py $(BUILD)
	$(PEERS) -B bench/long_streams.py $(BUILD)
	$(PEERS) -B bench/beside_scikit_learn.py $(BUILD)

reproduce: peers
	$(PEERS) -B bench/reproduce.py $(BUILD) $(REPRODUCE_OPTIONS)

# JAX, PyTorch and Avalanche take about 6 GB.
peers: PACKAGES_TOO = $(if $(PACKAGES),python3-venv time)
peers: configure
	cmake --build $(BUILD) --parallel $(JOBS) --target clrun time_convolution time_primitives
	python3 -m venv $(BUILD)/peers
	$(PEERS) -m pip install --quiet -r bench/requirements.txt

configure:
	@scripts/install-packages $(PACKAGES) $(PACKAGES_TOO)
	cmake -S . -B $(BUILD) $(CMAKE_OPTIONS)

libraries:
	@echo $(LIBRARIES) libcmocka-dev

clean:
	cmake --build $(BUILD) --target clean

MAKEFLAGS += --no-print-directory
