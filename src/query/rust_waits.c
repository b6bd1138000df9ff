/* SPDX-License-Identifier: MIT */
/* The standard library moves its types between private modules, so only their last names count. */
#include "query/rust_waits.h"

#include <string.h>

#include "base/rust_names.h"

static const struct {
    const char *part;
    pz_rust_wait wait;
} known[] = {{"::Mutex::lock", {"Mutex::lock", PZ_WAIT_LOCK}},
             {"::RwLock::read", {"RwLock::read", PZ_WAIT_LOCK}},
             {"::RwLock::write", {"RwLock::write", PZ_WAIT_LOCK}},
             {"::Once::call", {"Once::call_once", PZ_WAIT_LOCK}},
             {"::Condvar::wait", {"Condvar::wait", PZ_WAIT_CONDITION}},
             {"::sync::mpmc::", {"Thread::park", PZ_WAIT_FUTEX, "a channel"}},
             {"::sync::mpsc::", {"Thread::park", PZ_WAIT_FUTEX, "a channel"}}};

const pz_rust_wait *pz_rust_wait_of(const pz_stack_info *stack)
{
    for (uint32_t i = 0; stack && i < stack->frame_count; i++) {
        g_autoptr(GString) name = g_string_new(stack->frames[i].function);

        pz_rust_name_unwrap(name);
        for (size_t k = 0; g_str_has_prefix(name->str, "std::") && k < G_N_ELEMENTS(known); k++) {
            if (strstr(name->str, known[k].part))
                return &known[k].wait;
        }
    }
    return NULL;
}
