# Shortcuts over CMake. `make run PACKAGES=` installs nothing.
BUILD ?= build
JOBS ?= $(shell nproc)
PACKAGES ?= gcc libc6-dev cmake pkg-config ca-certificates python3 libopenblas-dev libyaml-dev libsqlite3-dev \
            libcurl4-openssl-dev zlib1g-dev nettle-dev libxxhash-dev librandom123-dev libcmocka-dev \
            libarchive-dev libcsv-dev libpng-dev libjpeg-dev libjansson-dev
TEST_PACKAGES = $(if $(PACKAGES),python3-numpy python3-pandas python3-pil)

.PHONY: build run test configure clean

build: configure
	cmake --build $(BUILD) --parallel $(JOBS) --target clrun

run: build
	$(BUILD)/clrun experiments/permuted_mnist.yaml

test: PACKAGES_TOO = $(TEST_PACKAGES)
test: configure
	cmake --build $(BUILD) --parallel $(JOBS)
	cd $(BUILD) && ctest --parallel $(JOBS) --output-on-failure

configure:
	@scripts/install-packages $(PACKAGES) $(PACKAGES_TOO)
	cmake -S . -B $(BUILD) $(CMAKE_OPTIONS)

clean:
	cmake --build $(BUILD) --target clean

MAKEFLAGS += --no-print-directory
