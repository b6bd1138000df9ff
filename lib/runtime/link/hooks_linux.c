/* SPDX-License-Identifier: MIT */
/*
 * The hooks that -finstrument-functions calls. Each program, library or plug-in that links
 * libperfzone gets its own copy of this file, because glibc has empty hooks of the same names:
 *
 * - The loader would choose glibc's for a library whose program does not link libperfzone.
 * - Under -flto the calls appear only after the linker has dropped libperfzone as not needed.
 *
 * Both must compile to a jump, since the runtime looks at its caller's stack and address.
 */

/* Protected: they serve this module, and others that ask. Weak: a program's own hooks win. */
#define HOOK __attribute__((visibility("protected"), weak, no_instrument_function))

/* The hooks of functions.c, which the build renames. */
__attribute__((visibility("default"))) void pz_function_enter(void *function, void *call_site);
__attribute__((visibility("default"))) void pz_function_exit(void *function, void *call_site);

HOOK void __cyg_profile_func_enter(void *function, void *call_site);
HOOK void __cyg_profile_func_exit(void *function, void *call_site);

void __cyg_profile_func_enter(void *function, void *call_site)
{
    pz_function_enter(function, call_site);
}

void __cyg_profile_func_exit(void *function, void *call_site)
{
    pz_function_exit(function, call_site);
}
