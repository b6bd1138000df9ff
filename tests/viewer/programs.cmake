# SPDX-License-Identifier: MIT
perfzone_program(viewer_subject viewer/subject.c OPTIONS -g)
perfzone_program(viewer_made_trace viewer/made_trace.c LINK perfzone_tools)
