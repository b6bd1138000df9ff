# SPDX-License-Identifier: MIT
# The programs of a build for Windows: the self-test, the counter examples and the Wine tier's.

add_executable(perfzone-selftest selftest/selftest_windows.c selftest/work_windows.c)
target_link_libraries(perfzone-selftest PRIVATE perfzone_static)
install(TARGETS perfzone-selftest)

# The examples use pthreads, and the tests GNU C.
if(NOT BUILD_TESTING OR NOT MINGW)
  return()
endif()

foreach(example overlapping_regions branch_search)
  add_executable(${example} examples/${example}.c)
  target_link_libraries(${example} PRIVATE perfzone_static -static pthread)
endforeach()

add_library(fake_etw OBJECT tests/wine/fake_etw_windows.c)
target_include_directories(fake_etw PUBLIC lib selftest)
target_link_libraries(fake_etw PUBLIC perfzone_static)
add_executable(etw_counters tests/wine/etw_counters_windows.c)
add_executable(selftest_on_fake_etw selftest/selftest_windows.c tests/wine/selftest_work_windows.c)
target_link_libraries(etw_counters PRIVATE fake_etw)
target_link_libraries(selftest_on_fake_etw PRIVATE fake_etw)
add_executable(zone_counters tests/wine/zone_counters_windows.c)
target_link_libraries(zone_counters PRIVATE fake_etw)

foreach(kind static shared)
  add_executable(zones_${kind} tests/wine/zones_windows.c)
  add_executable(functions_${kind} tests/wine/functions_windows.c)
  target_link_libraries(zones_${kind} PRIVATE perfzone_${kind})
  target_link_libraries(functions_${kind} PRIVATE perfzone_${kind})
  target_compile_options(functions_${kind} PRIVATE -finstrument-functions)
endforeach()
