# SPDX-License-Identifier: MIT
add_library(bench_c_zones STATIC rust/zones.c hot_path/batches.c)
target_include_directories(bench_c_zones PRIVATE ${PROJECT_SOURCE_DIR}/include)
