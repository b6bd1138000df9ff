# SPDX-License-Identifier: MIT
# The drop-in for Tracy's markup: perfzone::tracy and pkg-config's perfzone-tracy.

add_library(perfzone_tracy INTERFACE)
add_library(perfzone::tracy ALIAS perfzone_tracy)
set_target_properties(perfzone_tracy PROPERTIES EXPORT_NAME tracy)
target_link_libraries(perfzone_tracy INTERFACE perfzone_shared)
target_compile_definitions(perfzone_tracy INTERFACE TRACY_ENABLE)
# Programs write <tracy/Tracy.hpp>, <Tracy.hpp> and <tracy/tracy/Tracy.hpp>.
foreach(folder perfzone-tracy/tracy perfzone-tracy/tracy/tracy perfzone-tracy)
  target_include_directories(
    perfzone_tracy INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include/${folder}>
                             $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/${folder}>)
  string(APPEND pc_tracy_folders " -I\${includedir}/${folder}")
endforeach()
configure_file(cmake/perfzone-tracy.pc.in perfzone-tracy.pc @ONLY)

install(TARGETS perfzone_tracy EXPORT perfzone-targets)
install(DIRECTORY include/perfzone-tracy TYPE INCLUDE)
install(FILES ${PROJECT_BINARY_DIR}/perfzone-tracy.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
# In a folder that find_package(Tracy) does not search unless it is told to.
install(FILES cmake/TracyConfig.cmake DESTINATION ${package_dir}/tracy)
