# SPDX-License-Identifier: MIT
# Bundles the viewer's page in the build folder and links it into the command.
# It takes esbuild and React from the system's packages, so it needs neither Node.js nor a network.

find_program(PERFZONE_ESBUILD esbuild REQUIRED)
find_path(PERFZONE_NODE_MODULES react-dom/package.json REQUIRED NO_DEFAULT_PATH
          PATHS /usr/share/nodejs /usr/lib/nodejs /usr/lib/node_modules
          DOC "A folder that holds the packages react, react-dom and scheduler")

set(viewer_source ${CMAKE_CURRENT_LIST_DIR})
set(viewer_bundle ${PROJECT_BINARY_DIR}/viewer)
file(GLOB_RECURSE viewer_inputs CONFIGURE_DEPENDS ${viewer_source}/src/*)

add_custom_command(
  OUTPUT ${viewer_bundle}/viewer.js ${viewer_bundle}/viewer.css
  COMMAND ${CMAKE_COMMAND} -E env NODE_PATH=${PERFZONE_NODE_MODULES}
          ${PERFZONE_ESBUILD} src/main.tsx --bundle --minify --target=es2021 --jsx=automatic
          --log-level=warning --outfile=${viewer_bundle}/viewer.js
  DEPENDS ${viewer_inputs} ${viewer_source}/tsconfig.json
  WORKING_DIRECTORY ${viewer_source}
  COMMENT "Bundling the viewer"
  VERBATIM)
add_custom_target(viewer_bundle DEPENDS ${viewer_bundle}/viewer.js)

set(viewer_files ${viewer_bundle}/viewer.js ${viewer_bundle}/viewer.css
                 ${viewer_source}/static/index.html ${viewer_source}/static/icon.svg)
set_source_files_properties(${viewer_source}/assets.c PROPERTIES
  OBJECT_DEPENDS "${viewer_files}"
  COMPILE_DEFINITIONS "BUNDLE_DIR=\"${viewer_bundle}\";STATIC_DIR=\"${viewer_source}/static\"")
target_sources(perfzone_tools PRIVATE ${viewer_source}/assets.c)
target_include_directories(perfzone_tools PUBLIC ${viewer_source})
add_dependencies(perfzone_tools viewer_bundle)
