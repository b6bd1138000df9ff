# SPDX-License-Identifier: MIT
"""-finstrument-functions reaches perfzone's hooks, not glibc's empty ones, however it is linked."""

import itertools
import unittest

import harness

LIBRARIES = harness.BUILD / "lib"
LINKS = {"shared": [f"-L{LIBRARIES}", f"-Wl,-rpath,{LIBRARIES}", "-lperfzone"],
         "static": [LIBRARIES / "libperfzone.a", "-llz4"]}
TOOLCHAINS = (["gcc"], ["gcc", "-fuse-ld=gold"], ["clang", "-fuse-ld=lld"])
SOURCES = {
    "codec.c": """
        __attribute__((noinline)) static int triple(int n) { return n * 3; }
        int decode(int n) { return triple(n); }""",
    "linked.c": "int decode(int); int main(void) { return decode(1) + decode(2) - 9; }",
    "loading.c": """
        #include <dlfcn.h>
        int main(void) {
            void *codec = dlopen("./libcodec.so", RTLD_NOW);
            int (*decode)(int) = (int (*)(int))dlsym(codec, "decode");
            return decode(1) + decode(2) - 9 + dlclose(codec);
        }""",
    "own_hooks.c": """
        int entries;
        void __cyg_profile_func_enter(void *function, void *caller) { entries++; }
        void __cyg_profile_func_exit(void *function, void *caller) {}
        int decode(int);
        int main(void) { return decode(0) + entries; }""",
}
LIBRARY = ["-shared", "-fPIC", "codec.c", "-o", "libcodec.so"]
HOSTS = {"linked": ["linked.c", "-L.", "-lcodec", "-Wl,-rpath,$ORIGIN"], "loading": ["loading.c"]}
CODEC_CALLS = [["decode", 0, 2], ["triple", 1, 2]]


@unittest.skipIf(harness.SANITIZE, "a sanitized library needs its own compiler's runtime")
class LinkingHooks(harness.Case):
    def setUp(self):
        super().setUp()
        for name, text in SOURCES.items():
            (self.dir / name).write_text(text + "\n")

    def instrument(self, toolchain, *words):
        self.need_tool(toolchain[0])
        self.run_command(*toolchain, "-O1", "-finstrument-functions", "-Wl,--as-needed",
                         "-Wl,--gc-sections", *words)

    def calls(self, program):
        self.perfzone("record", "-o", "t.pz", "--", f"./{program}")
        return self.perfzone_json("sql", "t.pz", "select name, depth, sum(complete) from zones "
                                  "group by 1, 2 order by 2")["rows"]

    def test_a_program_with_link_time_optimisation(self):
        for toolchain, kind in itertools.product(TOOLCHAINS, LINKS):
            with self.subTest(toolchain=toolchain, kind=kind):
                self.instrument(toolchain, "-flto", "linked.c", "codec.c", *LINKS[kind],
                                "-o", "app")
                self.assertEqual(self.calls("app"),
                                 [["main", 0, 1], ["decode", 1, 2], ["triple", 2, 2]])

    def test_a_library_or_plugin_under_a_plain_program(self):
        self.run_command("gcc", *LIBRARY)
        for host, words in HOSTS.items():
            self.run_command("gcc", *words, "-o", host)
        for toolchain, kind, lto in itertools.product(TOOLCHAINS, LINKS, ("-flto", "-fno-lto")):
            self.instrument(toolchain, lto, *LIBRARY, *LINKS[kind])
            for host in HOSTS:
                with self.subTest(toolchain=toolchain, kind=kind, lto=lto, host=host):
                    self.assertEqual(self.calls(host), CODEC_CALLS)

    def test_a_library_without_perfzone_under_a_program_that_only_links_it(self):
        self.instrument(["gcc"], *LIBRARY)
        for host, kind in itertools.product(HOSTS, LINKS):
            with self.subTest(host=host, kind=kind):
                self.run_command("gcc", "-Wl,--as-needed", *HOSTS[host], *LINKS[kind], "-o", "app")
                self.assertEqual(self.calls("app"), CODEC_CALLS)

    def test_a_program_keeps_hooks_of_its_own(self):
        self.instrument(["gcc"], "-c", "codec.c")
        for link in LINKS.values():
            self.run_command("gcc", "own_hooks.c", "codec.o", *link, "-o", "app")
            self.run_command("./app", status=2)


harness.main()
