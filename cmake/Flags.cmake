# SPDX-License-Identifier: MIT
# Language level, warnings and sanitizers for everything in the project.

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_CXX_STANDARD 17)

# The hot loops are tuned at -O2, which also builds sooner.
string(REPLACE -O3 -O2 CMAKE_C_FLAGS_RELEASE "${CMAKE_C_FLAGS_RELEASE}")

# The build tree has the shape of the installed one, so the command finds its files in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_BINDIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR})
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR})

if(NOT MSVC)
  add_compile_options(-Wall -Wextra -Wshadow -Wvla -Wno-missing-field-initializers
                      "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>"
                      $<$<BOOL:${PERFZONE_WERROR}>:-Werror>)
endif()
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  add_compile_definitions($<$<COMPILE_LANGUAGE:C>:_GNU_SOURCE>)
endif()

if(WIN32)
  add_compile_definitions(_WIN32_WINNT=0x0602 _CRT_SECURE_NO_WARNINGS)
  # The function hooks need _AddressOfReturnAddress().
  add_compile_options($<$<C_COMPILER_ID:Clang>:-fms-extensions>)
endif()

if(PERFZONE_SANITIZE)
  add_compile_options(-fsanitize=${PERFZONE_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${PERFZONE_SANITIZE})
  # ThreadSanitizer sees all of this library, so it can check the inline path too.
  add_compile_definitions(PZ_LIBRARY_IS_SANITIZED_)
endif()
if(PERFZONE_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
  add_compile_definitions(FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
endif()

# The C files in some folders and below them, less those of other systems.
function(perfzone_sources variable)
  list(TRANSFORM ARGN REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/\\1/*.c" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  if(WIN32)
    list(FILTER sources EXCLUDE REGEX "_linux\\.c$")
  else()
    list(FILTER sources EXCLUDE REGEX "_windows\\.c$")
  endif()
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()
