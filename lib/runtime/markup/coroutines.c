/* SPDX-License-Identifier: MIT */
/*
 * Gives a C++ coroutine a fiber for as long as it has a zone open. C++ does not say which coroutine
 * a piece of code is in, so this goes by the addresses and places that detail/coroutines.hpp
 * passes.
 */
#include "runtime/markup/fibers.h"

/* No variable lies further than this from the start of its frame. */
#define FRAME_REACH ((uintptr_t)1 << 20)
/* On Arm, a function's variables may lie above its frame address. */
#ifdef __aarch64__
#define ABOVE_FRAME_BYTES ((uintptr_t)16 << 10)
#else
#define ABOVE_FRAME_BYTES 0
#endif
/* Keeps the ids apart from a program's own, which may be addresses too. */
#define ID_MARK (UINT64_C(0xc0) << 56)

static pz_coroutine *running_coroutine(const pz_thread_writer *writer)
{
    pz_fiber *fiber = writer->fiber.runs ? writer->fiber.kept : NULL;
    return fiber && fiber->coroutine.guard ? &fiber->coroutine : NULL;
}

/* A coroutine that starts itself anew comes to its first zone again, or to one further up. */
static bool is_inside(const pz_coroutine *outer, const pz_coroutine *zone)
{
    return outer && zone->guard - outer->guard + FRAME_REACH < 2 * FRAME_REACH &&
           zone->guard >= outer->frame && zone->line >= outer->line &&
           strcmp(zone->function, outer->function) == 0 &&
           strcmp(zone->variable, outer->variable) != 0;
}

uint64_t pz_coroutine_begin(uintptr_t guard, uintptr_t stack_frame, const char *function,
                            const char *variable, uint32_t line)
{
    if (guard >= PZ_STACK_ADDRESS() && guard <= stack_frame + ABOVE_FRAME_BYTES)
        return 0;

    pz_lease lease = pz_fibers_lease();
    pz_coroutine zone = {guard, 0, function, variable, line};
    uint64_t id = 0;

    if (!lease.writer)
        return 0;
    if (!is_inside(running_coroutine(lease.writer), &zone)) {
        id = guard ^ ID_MARK;
        pz_fibers_enter_nested(&lease, id, function);

        pz_fiber *fiber = pz_fibers_keep(lease.writer);
        if (fiber)
            fiber->coroutine = zone;
    }
    pz_lease_drop(lease);
    return id;
}

/* If not, the coroutine that suspends has no zone open, and the running one started it. */
static bool has_frame(const pz_coroutine *running, uintptr_t frame, uintptr_t awaiter,
                      const char *function)
{
    if (running->frame != 0)
        return running->frame == frame;
    if (!function)
        return frame < running->guard && running->guard < awaiter;
    return running->guard - frame < FRAME_REACH && strcmp(function, running->function) == 0;
}

uint64_t pz_coroutine_suspend(uintptr_t frame, uintptr_t awaiter, const char *function)
{
    pz_lease lease = pz_fibers_lease();
    if (!lease.writer)
        return 0;

    const pz_running_fiber *fiber = &lease.writer->fiber;
    pz_coroutine *running = running_coroutine(lease.writer);
    /* With the table full, a coroutine's fiber has no entry, but it must still be left. */
    bool is_unlisted = fiber->runs && !fiber->kept && (fiber->id ^ ID_MARK) - frame < FRAME_REACH;
    uint64_t id = 0;

    if (is_unlisted || (running && has_frame(running, frame, awaiter, function))) {
        if (running)
            running->frame = frame;
        id = fiber->id;
        pz_fibers_leave(&lease);
    }
    pz_lease_drop(lease);
    return id;
}
