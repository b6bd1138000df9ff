/* SPDX-License-Identifier: MIT */
/* Built with -finstrument-functions: calls that end in every way but by returning. */
#include <alloca.h>
#include <csetjmp>
#include <perfzone/perfzone.h>

#include "scenarios.h"

#define APART __attribute__((noinline))

static std::jmp_buf landing;
static volatile int sink;

namespace shapes
{
template <typename Number> APART Number area(Number side)
{
    return side * side;
}
} /* namespace shapes */

extern "C" {

APART static void leaf(void)
{
    sink = sink + 1;
}

APART static void thrower(int depth)
{
    PZ_ZONE("marked");
    if (depth == 0)
        throw 1;
    thrower(depth - 1);
}

APART static void jumper(int depth)
{
    if (depth == 5)
        std::longjmp(landing, 1);
    if (depth != 2 || setjmp(landing) == 0)
        jumper(depth + 1);
}

APART static void escapes(void)
{
    leaf();
    std::longjmp(landing, 1);
}

APART static void recurse(int depth)
{
    static_cast<volatile char *>(alloca(static_cast<size_t>(depth % 7 * 32 + 1)))[0] = 0;
    if (depth > 1)
        recurse(depth - 1);
    leaf();
}

APART static void toggles(int depth)
{
    if (depth == 1)
        pz_pause();
    if (depth == 3)
        pz_resume();
    if (depth < 5)
        toggles(depth + 1);
}

static void names(void)
{
    sink = shapes::area(sink) + static_cast<int>(shapes::area(2.0 + sink));
    leaf();
}

static void throws(void)
{
    try {
        thrower(3);
    } catch (int) {
        leaf();
    }
}

static void jumps(void)
{
    jumper(0);
    leaf();
}

static void jumps_in_a_loop(void)
{
    for (volatile int i = 0; i < 1000; i = i + 1) {
        if (setjmp(landing) == 0)
            escapes();
    }
}

static void deep(void)
{
    recurse(10000);
}

static void pauses(void)
{
    toggles(0);
}
}

int main(int argc, char **argv)
{
    static const scenario scenarios[] = {
        SCENARIO(names), SCENARIO(throws), SCENARIO(jumps),   SCENARIO(jumps_in_a_loop),
        SCENARIO(deep),  SCENARIO(pauses), {nullptr, nullptr}};
    return run_scenario(argc, argv, scenarios);
}
