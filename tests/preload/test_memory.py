# SPDX-License-Identifier: MIT
"""`record --memory` under real allocators and sanitizers, and pools that lie inside the heap."""

import re
import shutil

from harness import BUILD, SANITIZE, SOURCE, Case, main, program
from tables import rows

ALLOCATORS = SOURCE / "tests/preload/allocators.cpp"
LIBRARY = next(BUILD.glob("lib*/**/libperfzone.so")).parent
WITH_MARKUP = f"-I{SOURCE}/include", f"-L{LIBRARY}", f"-Wl,-rpath,{LIBRARY}", "-lperfzone"

HOST = """
#include <dlfcn.h>
int main(void)
{
    int (*run)(void) = dlsym(dlopen("./plugin.so", RTLD_NOW | RTLD_LOCAL), "use_everything");
    return run();
}
"""


class Memory(Case):
    def setUp(self):
        super().setUp()
        if SANITIZE:
            self.skipTest("the preloaded library of this build needs its sanitizer's runtime")

    def compile(self, source, *options):
        self.run_command("cc", "-xc", "-", "-xnone", "-fno-builtin", *options, input=source)

    def compile_allocators(self, library=None, *options):
        if library:
            found = self.run_command("c++", f"-print-file-name=lib{library}.so").stdout
            if "/" not in found:
                self.lack(f"lib{library} is not installed")
            options += f"-D{library.split('_')[0].upper()}", "-Wl,--no-as-needed", f"-l{library}"
        self.run_command("c++", "-std=c++17", "-fsized-deallocation", "-fno-builtin", "-w",
                         ALLOCATORS, *options)

    def record(self, *options, **more):
        return self.perfzone("record", "-q", "--memory", *options, "-o", "t.pz", "./a.out", **more)

    def check_each_block_is_seen_once_and_freed(self, *options):
        asked = dict(line.split(" ", 1) for line in self.record(*options).stdout.splitlines())
        seen = rows(self, "SELECT size_bytes, count(*), sum(freed) FROM allocations GROUP BY 1")
        seen = {size: (count, freed) for size, count, freed in seen}
        self.assertGreater(len(asked), 20)
        self.assertEqual({call: seen.get(size) for size, call in asked.items()
                          if seen.get(size) != ("1", "1")}, {})
        near = {size for size in seen if 10000 < int(size) < 20000}
        self.assertEqual(near - set(asked), set(), "an allocator's inner calls are not counted")

    def test_the_c_library(self):
        shutil.copy(program("allocators"), self.dir / "a.out")
        self.check_each_block_is_seen_once_and_freed()

    def test_jemalloc(self):
        self.compile_allocators("jemalloc")
        self.check_each_block_is_seen_once_and_freed()
        self.check_each_block_is_seen_once_and_freed("--locks", "--stacks", "memory,locks")

    def test_mimalloc(self):
        self.compile_allocators("mimalloc")
        self.check_each_block_is_seen_once_and_freed()

    def test_tcmalloc(self):
        self.compile_allocators("tcmalloc_minimal")
        self.check_each_block_is_seen_once_and_freed()
        self.check_each_block_is_seen_once_and_freed("--locks", "--stacks", "memory,locks")

    def test_a_cplusplus_plug_in_of_a_c_program(self):
        self.compile_allocators(None, "-shared", "-fPIC", "-o", "plugin.so")
        self.compile(HOST, "-ldl", "-w")
        self.check_each_block_is_seen_once_and_freed()

    def test_a_function_that_is_used_because_it_seems_to_exist(self):
        self.compile("""
            #include <stdlib.h>
            __attribute__((weak)) void sdallocx(void *, size_t, int), *mallocx(size_t, int);
            int main(void)
            {
                char *block = mallocx ? mallocx(777, 8) : aligned_alloc(256, 777);
                if ((size_t)block % 256)
                    return 1;
                sdallocx ? sdallocx(block, 777, 8) : free(block);
            }""")
        self.record()
        self.assertEqual(rows(self, "SELECT freed FROM allocations WHERE size_bytes=777"), [["1"]])

    def test_the_first_call_of_a_function_leaves_dlerror_alone(self):
        self.compile("""
            #include <dlfcn.h>
            #include <stdlib.h>
            int main(void)
            {
                dlopen("./absent.so", RTLD_NOW);
                free(aligned_alloc(64, 64));
                return !dlerror();
            }""", "-ldl")
        self.record()

    def test_an_allocator_in_the_executable_gives_a_notice_and_no_false_leak(self):
        self.compile("""
            #include <stdlib.h>
            #include <string.h>
            static _Alignas(16) char arena[1 << 24], *top = arena;
            void *malloc(size_t bytes) { return (top += (bytes | 15) + 1) - (bytes | 15) - 1; }
            void *calloc(size_t count, size_t each) { return malloc(count * each); }
            void *realloc(void *old, size_t n) { return memmove(malloc(n), old ? old : top, n); }
            void free(void *block) {}
            int main(void) { free(strdup("text")); }""")
        self.record()
        report = self.perfzone_json("report", "t.pz")
        self.assertEqual(report["memory"]["pools"], [])
        self.assertIn("allocator of its own", str(report["notices"]))

    def test_address_sanitizer_still_finds_a_leak_and_its_place(self):
        self.compile("""
            #include <stdlib.h>
            static void lose(void) { for (int i = 0; i < 9; i++) malloc(777); }
            int main(void) { free(malloc(555)); lose(); }""", "-g", "-w", "-fsanitize=address")
        exact = {"LSAN_OPTIONS": "use_stacks=0:use_registers=0"}  # old frames may hide a leak
        plain = self.run_command("./a.out", status=None, env=exact)
        recorded = self.record(status=plain.returncode, env=exact)
        self.assertEqual(*(re.findall(r"in lose|leaked in \d+", run.stderr)
                           for run in (plain, recorded)))
        if "allocator of its own" not in self.perfzone("report", "t.pz").stdout:  # Clang's
            self.assertEqual(rows(self, "SELECT size_bytes, count(*), sum(freed) FROM allocations "
                                        "WHERE size_bytes IN (555, 777) GROUP BY 1"),
                             [["555", "1", "1"], ["777", "9", "0"]])

    def test_no_byte_counts_twice_in_a_row(self):
        self.compile("""
            #include <perfzone/perfzone.h>
            #include <stdlib.h>
            int main(void)
            {
                PZ_ZONE("load");
                char *block = malloc(6000);
                PZ_ALLOC_IN("textures", block, 5000);
                PZ_ALLOC_IN("tiles", block + 100, 400);
                PZ_ALLOC(block, 30);
                PZ_FREE(block);
            }""", *WITH_MARKUP)
        self.record()
        zones = self.perfzone_json("report", "t.pz")["memory"]["zones"]
        self.assertEqual({row["pool"]: (row["allocated_bytes"], row["never_freed_bytes"])
                          for row in zones if row["zone"] == "load"},
                         {"heap": (6000, 6000), "textures": (5000, 5000), "tiles": (400, 400),
                          "heap (marked)": (30, 0)})


if __name__ == "__main__":
    main()
