/* SPDX-License-Identifier: MIT */
/*
 * os.h on Linux: call stacks, from the compiler's unwinder. It is not linked in, so that the
 * library needs only libc: the program's own is used, or else the shared one is loaded.
 */
#include <dlfcn.h>
#include <sys/auxv.h>
#include <unwind.h>

#include "runtime/os/atomic.h"
#include "runtime/os/os.h"

#pragma weak _Unwind_Backtrace
#pragma weak _Unwind_GetIP
#pragma weak _Unwind_FindEnclosingFunction

static struct {
    uint32_t was_sought;
    bool is_static; /* the program has no loader */
    __typeof__(_Unwind_Backtrace) *backtrace;
    __typeof__(_Unwind_GetIP) *address_of;
} unwinder;

typedef struct stack_walk {
    uint64_t *addresses;
    size_t count, most;
} stack_walk;

static void seek_unwinder(void)
{
    void *library;

    unwinder.is_static = getauxval(AT_BASE) == 0;
    if (_Unwind_Backtrace && _Unwind_GetIP) {
        unwinder.backtrace = _Unwind_Backtrace;
        unwinder.address_of = _Unwind_GetIP;
    } else if ((library = dlopen("libgcc_s.so.1", RTLD_NOW))) {
        *(void **)&unwinder.backtrace = dlsym(library, "_Unwind_Backtrace");
        *(void **)&unwinder.address_of = dlsym(library, "_Unwind_GetIP");
    } else {
        dlerror(); /* the failure is not the host's */
    }
    pz_store(&unwinder.was_sought, 1U);
}

/*
 * A static program gives the unwinder its tables in a constructor, and takes them back in a
 * destructor. At other times the unwinder cannot find its own frame, and aborts.
 */
static bool has_tables(void)
{
    return !unwinder.is_static || !_Unwind_FindEnclosingFunction ||
           _Unwind_FindEnclosingFunction((void *)((uintptr_t)_Unwind_Backtrace + 1));
}

static _Unwind_Reason_Code take_frame(struct _Unwind_Context *frame, void *context)
{
    stack_walk *walk = context;
    uint64_t address = unwinder.address_of(frame);

    if (address == 0)
        return _URC_END_OF_STACK;
    walk->addresses[walk->count++] = address;
    return walk->count < walk->most ? _URC_NO_REASON : _URC_END_OF_STACK;
}

size_t pz_os_capture_stack(uint64_t *addresses, size_t most)
{
    stack_walk walk = {addresses, 0, most};

    if (!pz_load(&unwinder.was_sought))
        seek_unwinder();
    if (unwinder.backtrace && unwinder.address_of && most > 0 && has_tables())
        unwinder.backtrace(take_frame, &walk);
    return walk.count;
}
