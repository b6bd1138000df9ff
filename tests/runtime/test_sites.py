# SPDX-License-Identifier: MIT
"""Each place in a program gets its own name and format, however the compiler spells it."""

import itertools

import harness
from recorded import Case, builds_programs

CXX = list(itertools.product(("g++", "clang++"), ("-O0", "-O2")))
C = list(itertools.product(("gcc", "clang"), ("-O0", "-O2")))

HEADER = """
    #include <perfzone/perfzone.h>
    __attribute__((always_inline)) inline void area() {
        { PZ_ZONEF("number", "n=%d", 7); } { PZ_ZONEF("text", "s=%s", "seven"); }
    }
    template <class T> void scale() { PZ_ZONE("scale"); PZ_PLOT("size", sizeof(T)); }"""
VARYING = """
    #include <perfzone/perfzone.h>
    #include <string.h>
    static const char FIXED[] = "fixed";
    static char reused[8];
    static inline __attribute__((always_inline)) void use(const char *name, const char *format,
                                                          const char *group, int first) {
        static long block;
        { PZ_ZONE(name); } { PZ_ZONE_IN(group, "grouped"); } { PZ_ZONE(first ? "ab" : "ac"); }
        { PZ_ZONE(FIXED); }
        strcpy(reused, group);
        { PZ_ZONE(reused); }
        { PZ_ZONEF("formatted", format, first ? (const char *)5 : "five"); }
        PZ_PLOT(name, 1); PZ_ALLOC_IN(name, &block + first, 8); PZ_MESSAGE(name, 0);
        PZ_ASYNC_BEGIN(name, 1); PZ_ASYNC_END(name, 1);
    }
    int main(void) { use("physics", "p=%p", "one", 1); use("audio", "s=%s", "two", 0); }"""
METHODS = """
    #include <perfzone/perfzone.hpp>
    namespace game {
    struct Audio {
        Audio() { PZ_FUNCTION(); }
        ~Audio() { PZ_FUNCTION(); }
        virtual const char *update(int) const { PZ_FUNCTIONF("n=%d", 1); return ""; }
        bool operator<(const Audio &) { PZ_FUNCTION(); return true; }
        void operator()() { PZ_FUNCTION(); }
    };
    }
    struct Physics { static std::pair<int, Physics *> update() { PZ_FUNCTION(); return {}; } };
    namespace { void hidden() { PZ_FUNCTION(); } }
    template <class T> T twice(T n) { PZ_FUNCTION(); return n; }
    void (*handler(int))(int) { PZ_FUNCTION(); return nullptr; }
    int main() {
        game::Audio audio;
        audio.update(1); audio(); (void)(audio < audio);
        Physics::update(); hidden(); twice(1); handler(1);
        auto span = PZ_ASYNC_SPAN(std::string("made at run time").c_str(), 1);
    }"""


@builds_programs
class Sites(Case):
    def test_inline_functions_keep_their_sites_in_every_file(self):
        for flags in CXX:
            with self.subTest(flags):
                self.record(self.compile(flags, {
                    "one.cpp": HEADER + "void two(); int main() { area(); scale<int>(); two(); }",
                    "two.cpp": "#include <perfzone/perfzone.h>\n"
                               'inline void unused() { PZ_ZONE("unused"); }\n' + HEADER +
                               "void two() { area(); scale<int>(); }"}))
                self.assertEqual(self.sql("select name, ifnull(text, ''), count(*) from zones "
                                          "group by 1, 2"),
                                 [("number", "n=7", 2), ("scale", "", 2), ("text", "s=seven", 2)])

    def test_markup_does_not_keep_a_plugin_loaded(self):
        self.compile(("g++", "-shared", "-fPIC", "-O2"), {"plugin.cpp": HEADER + """
            #include <perfzone/perfzone.hpp>
            struct meshes { static const char *name() { return "meshes"; } };
            inline void job() { auto span = PZ_ASYNC_SPAN("job", 1); }
            extern "C" void run() {
                area(); scale<int>(); job();
                perfzone::allocator<int, meshes> pool;
                pool.deallocate(pool.allocate(1), 1);
            }"""}, "plugin.so")
        self.record(self.compile(("gcc",), {"app.c": """
            #include <dlfcn.h>
            #include <perfzone/perfzone.h>
            int main(void) {
                PZ_FUNCTION();
                void *plugin = dlopen("./plugin.so", RTLD_NOW);
                ((void (*)(void))dlsym(plugin, "run"))();
                return dlclose(plugin) || dlopen("./plugin.so", RTLD_NOW | RTLD_NOLOAD);
            }"""}))
        self.assertEqual(self.counts(), {"main": 1, "number": 1, "text": 1, "scale": 1})

    def test_names_groups_and_formats_may_vary(self):
        for file, flags in [("app.c", flags) for flags in C] + [("app.cpp", f) for f in CXX]:
            with self.subTest(flags):
                self.record(self.compile((*flags, "-Wno-format-extra-args"), {file: VARYING}))
                self.assertEqual(self.sql(
                    "select z.name || ifnull(s.group_name, '') || ifnull(z.text, '') from zones z "
                    "join sites s on s.id = z.site_id order by z.id"),
                    [(name,) for name in
                     "physics groupedone ab fixed one formattedp=0x5 "
                     "audio groupedtwo ac fixed two formatteds=five".split()])
                for query in ("name from plots where value = 1 and name not like '% %'",
                              "pool from allocations", "text from messages",
                              "name from async_spans where complete"):
                    self.assertEqual(sorted(self.sql(f"select {query}")),
                                     [("audio",), ("physics",)])

    def test_a_function_is_named_with_its_class(self):
        for compiler in "g++", "clang++":
            with self.subTest(compiler):
                self.record(self.compile((compiler,), {"app.cpp": METHODS}))
                self.assertEqual(sorted(self.counts()), [
                    "Physics::update", "game::Audio::Audio", "game::Audio::operator()",
                    "game::Audio::operator<", "game::Audio::update", "game::Audio::~Audio",
                    "handler", "hidden", "twice"])
                self.assertEqual(self.sql("select name, complete from async_spans"),
                                 [("made at run time", 1)])

    def test_the_thread_pointer_is_read_again_after_any_call(self):
        self.need_tool("clang")
        (self.dir / "job.c").write_text("""
            #include <perfzone/perfzone.h>
            void yield(void);
            void job(void) { { PZ_ZONE("before"); } yield(); { PZ_ZONE("after"); } }""")
        for target, read in ("aarch64", "tpidr_el0"), ("x86_64", "%fs:"):
            code = self.run_command("clang", f"--target={target}-linux-gnu", "-ffreestanding", "-S",
                                    "-O2", f"-I{harness.SOURCE}/include", "job.c", "-o-").stdout
            self.assertEqual(code.lower().count(read), 4, "once for each begin and each end")


harness.main()
