# SPDX-License-Identifier: MIT
# Short ways into the CMake build. Each installs the Debian packages it lacks.

BUILD ?= build/release
export PZ_BUILD_DIR := $(abspath $(BUILD))

.PHONY: all configure demo test bench lint install package clean

all: configure
	cmake --build $(BUILD) --target perfzone perfzone_shared help_files

configure:
	scripts/install-deps
	cmake -S . -B $(BUILD) -G Ninja -DCMAKE_BUILD_TYPE=Release $(CMAKE_FLAGS)

demo: all
	cmake --build $(BUILD) --target game_server
	scripts/demo

test: configure
	cmake --build $(BUILD)
	ctest --test-dir $(BUILD) --output-on-failure --parallel 2

# make bench [ONLY="road server"] [BENCH_FLAGS=--long]
ONLY ?= $(patsubst bench/%/run.py,%,$(wildcard bench/*/run.py))
bench:
	scripts/install-deps --bench
	$(MAKE) configure
	cmake --build $(BUILD)
	@for area in $(ONLY); do echo; python3 -B bench/$$area/run.py $(BENCH_FLAGS) || exit; done

lint:
	scripts/install-deps --ci
	scripts/lint

PREFIX ?= /usr/local
install: all
	cmake --install $(BUILD) --prefix $(PREFIX)

package: all
	cpack --config $(BUILD)/CPackConfig.cmake -B dist

clean:
	rm -rf build dist
