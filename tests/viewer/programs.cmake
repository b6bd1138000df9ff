# SPDX-License-Identifier: MIT
perfzone_program(viewer_subject viewer/subject.c)
