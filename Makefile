# SPDX-License-Identifier: MIT
# Short ways into the CMake build. Each installs the Debian or Ubuntu packages it lacks.

BUILD ?= build/release
export PZ_BUILD_DIR := $(abspath $(BUILD))

CONFIGURE = cmake -S . -B $(BUILD) -G Ninja -DCMAKE_BUILD_TYPE=Release

.PHONY: all everything demo test bench lint install package clean

# The tests need more packages, so a new build folder leaves them out until they are asked for.
all:
	scripts/install-deps
	$(CONFIGURE) $(if $(wildcard $(BUILD)/build.ninja),,-DBUILD_TESTING=OFF) $(CMAKE_FLAGS)
	cmake --build $(BUILD) --target perfzone perfzone_shared help_files

everything:
	scripts/install-deps --test
	$(CONFIGURE) -DBUILD_TESTING=ON $(CMAKE_FLAGS)
	cmake --build $(BUILD)

demo: all
	cmake --build $(BUILD) --target game_server
	scripts/demo

test: everything
	ctest --test-dir $(BUILD) --output-on-failure --parallel 2

# make bench [ONLY="road server"] [BENCH_FLAGS=--long]
ONLY ?= $(patsubst bench/%/run.py,%,$(wildcard bench/*/run.py))
bench:
	scripts/install-deps --bench
	$(MAKE) everything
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
