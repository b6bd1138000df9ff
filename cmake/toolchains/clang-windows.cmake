# SPDX-License-Identifier: MIT
# Builds for Windows x86-64 from Linux, with clang and lld on mingw-w64's headers and libraries.
# Each program and DLL gets a PDB, which a server can resolve functions from.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(CMAKE_C_COMPILER clang)
set(CMAKE_CXX_COMPILER clang++)
set(CMAKE_C_COMPILER_TARGET x86_64-w64-mingw32)
set(CMAKE_CXX_COMPILER_TARGET x86_64-w64-mingw32)
set(CMAKE_RC_COMPILER x86_64-w64-mingw32-windres)
set(CMAKE_C_FLAGS_INIT "-g -gcodeview")
set(CMAKE_CXX_FLAGS_INIT "-g -gcodeview")
set(CMAKE_IGNORE_PREFIX_PATH /usr /usr/local) # their headers and libraries are for Linux

# Debian keeps libgcc in a folder whose name clang does not recognise.
execute_process(COMMAND x86_64-w64-mingw32-gcc -print-libgcc-file-name OUTPUT_VARIABLE libgcc
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
get_filename_component(libgcc_folder ${libgcc} DIRECTORY)
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-fuse-ld=lld -static-libgcc -L${libgcc_folder} -Wl,--pdb=\
 -Qunused-arguments")
endforeach()
