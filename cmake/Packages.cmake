# SPDX-License-Identifier: MIT
# What is installed beside the programs, and the .deb and the tarball that `cpack` makes.

# The command writes these itself, so a cross-build has them only if it can run it.
if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  set(help_files ${PROJECT_BINARY_DIR}/help)
  file(MAKE_DIRECTORY ${help_files})
  add_custom_command(
    OUTPUT ${help_files}/perfzone.1 ${help_files}/perfzone
    COMMAND perfzone help --man > ${help_files}/perfzone.1
    COMMAND perfzone help --bash-completion > ${help_files}/perfzone
    DEPENDS perfzone
    COMMENT "Writing the man page and the completion script")
  add_custom_target(help_files ALL DEPENDS ${help_files}/perfzone.1)

  install(FILES ${help_files}/perfzone.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES ${help_files}/perfzone
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endif()
install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs TYPE DOC)
install(FILES packaging/perfzone-alerts.yml DESTINATION ${CMAKE_INSTALL_DATADIR}/perfzone)
set(unit ${PROJECT_BINARY_DIR}/perfzone.service)
install(CODE "set(unit [[${unit}]])\nset(bindir [[${CMAKE_INSTALL_BINDIR}]])")
install(SCRIPT cmake/InstallService.cmake)
install(FILES ${unit} DESTINATION lib/systemd/system)
install(DIRECTORY bindings/lisp/ DESTINATION ${CMAKE_INSTALL_DATADIR}/common-lisp/source/perfzone)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The perfzone authors")
set(CPACK_PACKAGE_DESCRIPTION
    "perfzone keeps every call of a program's marked zones, with its arguments,
hardware counters and lock waits, and explains the slow ones.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS liblz4-dev)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "linux-perf | linux-tools-generic, llvm")
include(CPack)
