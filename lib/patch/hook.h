/* SPDX-License-Identifier: MIT */
/*
 * What `record` puts into a process for each module that it patches: an area, which lies near the
 * module. It has whole pages of code (observe/patched_code.h), then the patches, then the hooks.
 *
 *   function: jmp --> trampoline: push HOOK; jmp pz_patch_entry --> body: moved code; jmp back
 */
#ifndef PZ_PATCH_HOOK_H
#define PZ_PATCH_HOOK_H

#include <perfzone/dynamic.h>

#define PZ_PATCH_MAX_BYTES 5
#define PZ_VALUE_STRINGS_MAX 4 /* in one event */

/** Bytes of the module that become a jump. */
typedef struct pz_patch {
    uint64_t address;
    uint64_t segment_start, segment_end; /* whole pages */
    uint8_t bytes;
    uint8_t is_padding; /* it lies between functions, and the next patch jumps to it */
    uint8_t original[PZ_PATCH_MAX_BYTES], patched[PZ_PATCH_MAX_BYTES];
} pz_patch;

/** Where a value is: a word of the frame in which the agent saves registers, or an XMM register. */
enum {
    PZ_PLACE_RDI,
    PZ_PLACE_RSI,
    PZ_PLACE_RDX,
    PZ_PLACE_RCX,
    PZ_PLACE_R8,
    PZ_PLACE_R9,
    PZ_PLACE_RAX,
    PZ_PLACE_R10,
    PZ_PLACE_R11,
    PZ_PLACE_STUB, /* the next three are the agent's own */
    PZ_PLACE_HOOK,
    PZ_PLACE_RETURN_ADDRESS,
    PZ_PLACE_STACK, /* the first argument on the stack; the others follow */
    PZ_PLACE_XMM0 = 0x8000
};

typedef enum pz_value_form {
    PZ_FORM_INTEGER, /* a whole word, of which the site's format says how much counts */
    PZ_FORM_DOUBLE,
    PZ_FORM_FLOAT,
    PZ_FORM_C_STRING,
    PZ_FORM_COUNTED_STRING, /* a pointer, with the length at `length_place` */
    PZ_FORM_STRING_OBJECT   /* a pointer to a pointer and a length */
} pz_value_form;

typedef struct pz_hook_value {
    uint16_t place, length_place;
    uint32_t form;
} pz_hook_value;

/** A site, and where its values are. */
typedef struct pz_hook_event {
    pz_site site;
    uint8_t count;
    pz_hook_value values[PZ_SITE_ARGUMENTS_MAX];
} pz_hook_event;

/** What a call does. These are bits. */
enum {
    PZ_HOOK_ZONE = 1,
    PZ_HOOK_LOADER = 2, /* the dynamic loader has changed its list of modules */
    PZ_HOOK_LONGJMP = 4,
    PZ_HOOK_DLOPEN = 8,
    PZ_HOOK_DLSYM = 16
};

typedef struct pz_hook {
    uint64_t body;
    uint64_t actions;
    pz_hook_event entry, result;
} pz_hook;

#endif
