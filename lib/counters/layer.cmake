# SPDX-License-Identifier: MIT
# The Lisp system goes where ASDF looks for it.
install(DIRECTORY ${PROJECT_SOURCE_DIR}/bindings/lisp/
        DESTINATION ${CMAKE_INSTALL_DATADIR}/common-lisp/source/perfzone)
