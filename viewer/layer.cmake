# SPDX-License-Identifier: MIT
# Bundles the viewer's page in the build folder and links it into the command.
# With the system's esbuild and React 18 it needs neither Node.js nor a network. Where the system
# lacks either, the build takes both from npm, at the versions in bundle/package-lock.json.

set(viewer_source ${CMAKE_CURRENT_LIST_DIR})
set(viewer_bundle ${PROJECT_BINARY_DIR}/viewer)
file(GLOB_RECURSE viewer_inputs CONFIGURE_DEPENDS ${viewer_source}/src/*)

find_program(PERFZONE_ESBUILD esbuild)
# client.js came with React 18.
find_path(PERFZONE_NODE_MODULES react-dom/client.js NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH
          PATHS /usr/share/nodejs /usr/lib/nodejs /usr/lib/node_modules
          DOC "A folder that holds the packages react, react-dom and scheduler")
if(PERFZONE_ESBUILD AND PERFZONE_NODE_MODULES)
  set(node_modules ${PERFZONE_NODE_MODULES})
  set(esbuild ${PERFZONE_ESBUILD})
else()
  find_program(PERFZONE_NPM npm)
  if(NOT PERFZONE_NPM)
    message(FATAL_ERROR "The viewer needs npm, or else the system's esbuild and React 18.")
  endif()
  set(node_modules ${viewer_bundle}/node_modules)
  set(esbuild ${node_modules}/.bin/esbuild)
  set(manifests ${viewer_source}/bundle/package.json ${viewer_source}/bundle/package-lock.json)
  add_custom_command(
    OUTPUT ${node_modules}/.package-lock.json
    COMMAND ${CMAKE_COMMAND} -E copy ${manifests} ${viewer_bundle}
    COMMAND ${PERFZONE_NPM} ci --prefix ${viewer_bundle} --ignore-scripts --no-audit --no-fund
    DEPENDS ${manifests}
    COMMENT "Fetching esbuild and React with npm"
    VERBATIM)
  list(APPEND viewer_inputs ${node_modules}/.package-lock.json)
endif()

add_custom_command(
  OUTPUT ${viewer_bundle}/viewer.js ${viewer_bundle}/viewer.css
  COMMAND ${CMAKE_COMMAND} -E env NODE_PATH=${node_modules}
          ${esbuild} src/main.tsx --bundle --minify --target=es2021 --jsx=automatic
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
