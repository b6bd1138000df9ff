# SPDX-License-Identifier: MIT
"""After a longjmp or a throw, instrumented calls get their true parents."""

import itertools

import harness
from recorded import Case, builds_programs

PROGRAM = """
    #include <setjmp.h>
    #include <stdlib.h>
    #define CALLED __attribute__((noinline))
    #ifdef __cplusplus
    #define LEAVE throw 1
    #define TRY(call) try { call; } catch (int) {}
    extern "C" {
    #else
    static jmp_buf escape;
    #define LEAVE longjmp(escape, 1)
    #define TRY(call) if (!setjmp(escape)) call
    #endif
    volatile int sink;
    CALLED void fail(void) { if (!sink) LEAVE; }
    CALLED void parse(void) { fail(); sink = 0; }
    CALLED void small(void) { sink = 0; }
    CALLED void large(void) { volatile char room[9000]; room[0] = 0; sink = room[0]; }
    CALLED int compare(const void *a, const void *b) { return sink; }
    CALLED void many(int a, int b, int c, int d, int e, int f, int g, int h) { sink = g - h; }
    static inline __attribute__((always_inline)) void inner(void) { small(); }
    static inline __attribute__((always_inline)) void outer(void) {
        many(1, 2, 3, 4, 5, 6, sink, sink); inner();
    }
    void (*volatile handlers[])(void) = {parse, small, fail, large};
    CALLED void dispatch(void) { for (volatile int i = 0; i < 4; i++) { TRY(handlers[i]()); } }
    int main(void) {
        int pair[2] = {0, 0};
        TRY(parse()); small();
        TRY(parse()); large();
        TRY(parse()); qsort(pair, 2, sizeof *pair, compare);
        TRY(parse()); outer();
        dispatch();
    }
    #ifdef __cplusplus
    }
    #endif"""
LEFT = "main>parse parse>fail "
EXPECTED = (f"{LEFT} main>small {LEFT} main>large {LEFT} main>compare "
            f"{LEFT} main>outer outer>many outer>inner inner>small main>dispatch "
            "dispatch>parse parse>fail dispatch>small dispatch>fail dispatch>large").split()


@builds_programs
class LeftCalls(Case):
    def test_each_call_has_its_true_parent(self):
        compilers = {"gcc": "app.c", "clang": "app.c", "g++": "app.cpp", "clang++": "app.cpp"}
        for compiler, level in itertools.product(compilers, ("-O0", "-O2")):
            with self.subTest(compiler=compiler, level=level):
                self.record(self.compile((compiler, level, "-w", "-finstrument-functions"),
                                         {compilers[compiler]: PROGRAM}))
                rows = self.sql("select p.name || '>' || z.name from zones z "
                                "join zones p on p.id = z.parent_id order by z.id")
                self.assertEqual([row[0].replace("()", "") for row in rows], EXPECTED)


harness.main()
