# SPDX-License-Identifier: MIT
# Each tests/AREA/test_NAME.c (cmocka) or test_NAME.py (unittest) is the test AREA_NAME.

pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
find_program(PYTHON python3 REQUIRED)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(perfzone_test_support STATIC ${support_sources})
target_include_directories(perfzone_test_support PUBLIC .)
target_link_libraries(perfzone_test_support PUBLIC perfzone_tools PkgConfig::CMOCKA)

set(test_environment
    PZ_SOURCE_DIR=${PROJECT_SOURCE_DIR}
    PZ_BUILD_DIR=${PROJECT_BINARY_DIR}
    PZ_SANITIZE=${PERFZONE_SANITIZE}
    PZ_INTEL_PT=$<BOOL:${PERFZONE_INTEL_PT}>
    PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}/support
    PYTHONDONTWRITEBYTECODE=1
    # GLib's own allocator hides leaks from ASan and shows TSan races that are not there.
    G_SLICE=always-malloc
    TSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/support/sanitized/thread.supp
    # GCC 12's leak check can crash on the thread-local storage of a library that dlopen loaded.
    ASAN_OPTIONS=intercept_tls_get_addr=0)

file(GLOB test_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.c */test_*.py)
foreach(file IN LISTS test_files)
  string(REGEX REPLACE "^(.*)/test_(.*)\\.(c|py)$" "\\1_\\2" name ${file})
  if(file MATCHES "\\.c$")
    perfzone_program(test_${name} ${file} LINK perfzone_test_support)
    add_test(NAME ${name} COMMAND test_${name})
  else()
    add_test(NAME ${name} COMMAND ${PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/${file})
  endif()
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${test_environment}" SKIP_RETURN_CODE 77
                                          TIMEOUT 600)
endforeach()

perfzone_include_rules()
