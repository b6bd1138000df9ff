# SPDX-License-Identifier: MIT
perfzone_program(waiting observe/waiting.c)
set(subject_options -O2 -g -fomit-frame-pointer -fno-lto)
perfzone_program(sampled_plain observe/subject.c LINK Threads::Threads OPTIONS ${subject_options})
perfzone_program(sampled_marked observe/subject.c OPTIONS ${subject_options} -DMARKED)
