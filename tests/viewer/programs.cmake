# SPDX-License-Identifier: MIT
perfzone_program(viewer_subject viewer/subject.c OPTIONS -g)
perfzone_program(viewer_made_trace viewer/made_trace.c LINK perfzone_tools)
perfzone_program(viewer_types ${PROJECT_SOURCE_DIR}/viewer/types.c LINK perfzone_tools)
perfzone_program(viewer_tables viewer/tables.c)
perfzone_program(viewer_troubles viewer/troubles.c OPTIONS -g)
