# SPDX-License-Identifier: MIT
perfzone_program(gpu_fake gpu/fake.c LINK perfzone_tracy)

# For .ci/tiers/gpu.
pkg_check_modules(VULKAN QUIET IMPORTED_TARGET vulkan)
pkg_check_modules(EGL QUIET IMPORTED_TARGET egl opengl)
if(VULKAN_FOUND)
  perfzone_program(gpu_vulkan gpu/vulkan.c gpu/vulkan_device.c LINK perfzone_static PkgConfig::VULKAN)
  foreach(way linked symbol_table)
    perfzone_program(gpu_vulkan_tracy_${way} gpu/vulkan_tracy.cpp gpu/vulkan_device.c
                     LINK perfzone_tracy PkgConfig::VULKAN)
  endforeach()
  target_compile_definitions(gpu_vulkan_tracy_symbol_table PRIVATE TRACY_VK_USE_SYMBOL_TABLE)
endif()
if(EGL_FOUND)
  perfzone_program(gpu_opengl gpu/opengl.cpp LINK perfzone_tracy PkgConfig::EGL)
endif()
