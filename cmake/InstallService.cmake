# SPDX-License-Identifier: MIT
# Runs while installing, since only then is the prefix known. systemd needs the command's full path.

get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}/" ABSOLUTE)
# cpack installs into a folder of its own. A tarball can go anywhere; this is the usual place.
if(prefix MATCHES "/_CPack_Packages/[^/]+/DEB/")
  set(prefix /usr)
elseif(prefix MATCHES "/_CPack_Packages/")
  set(prefix /usr/local)
endif()
get_filename_component(command "${bindir}/perfzone" ABSOLUTE BASE_DIR "${prefix}")
string(REPLACE "%" "%%" command "${command}")
if(command MATCHES " ")
  set(command "\"${command}\"")
endif()
configure_file("${CMAKE_CURRENT_LIST_DIR}/../packaging/perfzone.service.in" "${unit}" @ONLY)
