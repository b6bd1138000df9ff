# SPDX-License-Identifier: MIT
target_sources(test_windows_etw_account PRIVATE ${CMAKE_CURRENT_LIST_DIR}/simulator.c)
