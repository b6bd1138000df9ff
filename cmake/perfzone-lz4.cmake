# SPDX-License-Identifier: MIT
# Defines perfzone::lz4. Set LZ4_INCLUDE_DIR and LZ4_LIBRARY to choose a copy.

if(NOT TARGET perfzone::lz4)
  find_path(LZ4_INCLUDE_DIR lz4.h REQUIRED)
  find_library(LZ4_LIBRARY NAMES lz4 liblz4 REQUIRED)
  add_library(perfzone::lz4 UNKNOWN IMPORTED GLOBAL)
  set_target_properties(perfzone::lz4 PROPERTIES IMPORTED_LOCATION ${LZ4_LIBRARY}
                                                 INTERFACE_INCLUDE_DIRECTORIES ${LZ4_INCLUDE_DIR})
endif()
