# SPDX-License-Identifier: MIT
perfzone_program(tracy_engine tracy/engine.cpp LINK perfzone_tracy)
perfzone_program(tracy_binding tracy/binding.c LINK perfzone_tracy)

pkg_check_modules(LUA QUIET IMPORTED_TARGET lua5.4)
if(LUA_FOUND)
  perfzone_program(tracy_lua tracy/lua.cpp LINK perfzone_tracy PkgConfig::LUA)
endif()
