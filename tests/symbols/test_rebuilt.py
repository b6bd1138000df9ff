# SPDX-License-Identifier: MIT
"""A recording keeps its names when its program is rebuilt or deleted, and never takes another's."""

import subprocess

import harness

LIBRARY = harness.BUILD / "lib"
FLAGS = ["-O0", "-g", f"-I{harness.SOURCE}/include", f"-L{LIBRARY}", f"-Wl,-rpath,{LIBRARY}",
         *([f"-fsanitize={harness.SANITIZE}"] if harness.SANITIZE else [])]
INSTRUMENTED = "-finstrument-functions"
NO_BUILD_ID = "-Wl,--build-id=none"

HEADERS = "".join(f"#include <{name}.h>\n" for name in (
    "perfzone/perfzone", "dlfcn", "signal", "stdio", "stdlib", "sys/wait", "unistd"))
STEPS = "static void step(void) {} int main(void) { step(); step(); return 0; }"
STEP_COUNTS = {"main": 1, "step": 2}
MARKED = 'PZ_ZONE_WITH(PZ_SITE_STACK, NULL, "marked");'
FRAMES = "SELECT function FROM stacks ORDER BY id, level"


class Rebuilt(harness.Case):
    def build(self, output, source, *flags, compiler="gcc"):
        self.need_tool(compiler)
        path = self.dir / (output + (".c" if compiler == "gcc" else ".cpp"))
        path.write_text(HEADERS + source)
        self.run_command(compiler, *FLAGS, path, "-o", output, *flags, "-lperfzone")

    def stream(self, *words, status=0, **env):
        self.run_command("./app", *words, env={"PERFZONE_OUTPUT": "t.pzs", **env}, status=status)

    def remove(self, *names):
        for name in names:
            (self.dir / name).unlink()

    def sql(self, query, trace="t.pzs"):
        return self.perfzone_json("sql", trace, query)["rows"]

    def counts(self, trace="t.pzs"):
        return dict(self.sql("SELECT name, count(*) FROM zones GROUP BY 1", trace))

    def frames(self, trace="t.pzs"):
        return [name for [name] in self.sql(FRAMES, trace)]

    def test_a_stream_outlives_a_build_with_other_names_at_the_same_addresses(self):
        for flags in ([], [NO_BUILD_ID], ["-no-pie"]):
            with self.subTest(flags):
                self.build("app", STEPS, INSTRUMENTED, *flags)
                self.stream()
                self.build("app", STEPS.replace("step", "leap"), INSTRUMENTED, *flags)
                self.assertEqual(self.counts(), STEP_COUNTS)
                self.assertEqual(self.sql("SELECT DISTINCT file FROM sites WHERE name = 'step'"),
                                 [[""]])
                said = self.perfzone("report", "t.pzs")
                self.assertIn("have no source lines", said.stdout + said.stderr)

    def test_the_same_build_still_gives_source_lines(self):
        for flags in ([], [NO_BUILD_ID]):
            with self.subTest(flags):
                self.build("app", STEPS, INSTRUMENTED, *flags)
                self.stream()
                self.assertEqual(self.sql("SELECT file, line FROM sites WHERE name = 'step'"),
                                 [[str(self.dir / "app.c"), HEADERS.count("\n") + 1]])

    def test_a_program_may_be_stripped_afterwards_or_before(self):
        self.build("app", STEPS, INSTRUMENTED)
        self.stream()
        self.run_command("objcopy", "--only-keep-debug", "app", "app.debug")
        self.run_command("objcopy", "--strip-all", "app")
        self.assertEqual(self.counts(), STEP_COUNTS)

        self.run_command("objcopy", "--add-gnu-debuglink=app.debug", "app")
        self.stream()
        self.remove("app", "app.debug")
        self.assertEqual(self.counts(), STEP_COUNTS)

    def test_stacks_and_locks_have_the_names_that_the_files_give(self):
        self.build("libshelf.so", f"static void inner(void) {{ {MARKED} }} "
                   "void outer(void) { inner(); }", "-shared", "-fPIC")
        self.build("app", """
            extern "C" void outer(void);
            static struct { long count; int lock; } table;
            namespace shop { template <class T> void sell(T) { outer(); } }
            int main() {
                pz_lock_acquired(&table.lock, 0);
                shop::sell(1.5);
                pz_lock_releasing(&table.lock, 0);
            }""", self.dir / "libshelf.so", compiler="g++")
        self.stream()
        self.perfzone("import", "t.pzs", "-o", "before.pz")
        self.remove("app", "libshelf.so")
        self.assertEqual(self.frames()[:4], ["inner", "outer", "void shop::sell<double>(double)",
                                             "main"])
        self.assertEqual(self.frames(), self.frames("before.pz"))
        self.assertEqual(self.sql("SELECT name FROM lock_holds"), [["table+0x8"]])

    def test_plug_ins_that_take_turns_at_one_address_keep_their_own_names(self):
        for name in ("one", "two"):
            self.build(f"{name}.so", f"static void {name}(void) {{ {MARKED} }} "
                       f"void run(void) {{ {name}(); }}", "-shared", "-fPIC", INSTRUMENTED)
        self.build("app", """int main(void) {
            pz_start(NULL);
            for (int i = 0; i < 6; i++) {
                void *plug_in = dlopen(i % 2 ? "./two.so" : "./one.so", RTLD_NOW);
                ((void (*)(void))dlsym(plug_in, "run"))();
                dlclose(plug_in);
            }
        }""")
        self.stream()
        self.remove("app", "one.so", "two.so")
        self.assertEqual(self.sql(
            "SELECT p.name, f.function FROM zones z JOIN zones p ON p.id = z.parent_id "
            "JOIN args a ON a.zone_id = z.id AND a.name = 'stack' "
            "JOIN stacks f ON f.id = a.value AND f.level = 0 ORDER BY z.start_ns"),
            [["one", "one"], ["two", "two"]] * 3)

    def test_children_and_a_killed_program_are_named(self):
        self.build("app", """static void child(void) {} static void parent(void) {}
            int main(void) {
                if (fork() == 0) { child(); exit(0); }
                wait(NULL); parent(); pz_flush(60000); raise(SIGKILL);
            }""", INSTRUMENTED)
        self.stream(status=-9)
        self.remove("app")
        self.assertEqual(self.counts(), {"main": 1, "child": 1, "parent": 1})

    def test_files_that_are_deleted_while_the_program_runs(self):
        self.build("libshelf.so", "void early(void) {} void late(void) {}", "-shared", "-fPIC",
                   INSTRUMENTED)
        self.build("app", f"""void early(void), late(void);
            static void last(void) {{ {MARKED} }}
            int main(void) {{
                early(); pz_flush(60000); puts("ready"); fflush(stdout);
                getchar(); late(); last();
            }}""", self.dir / "libshelf.so")
        running = self.start_command("./app", env={"PERFZONE_OUTPUT": "t.pzs"},
                                     stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        running.stdout.readline()
        self.remove("app", "libshelf.so")
        running.communicate("\n")
        self.assertEqual(self.counts(), {"early": 1, "late": 1, "marked": 1})
        self.assertEqual(self.frames()[:2], ["last", "main"])

    def test_more_names_than_a_frame_holds_and_none_that_is_unused(self):
        names = [f"f{number}_{'long' * 60}" for number in range(600)]
        self.build("app", "".join(f"void {name}(void) {{}}" for name in names + ["never_called"]) +
                   f"int main(void) {{ {'();'.join(names)}(); }}", INSTRUMENTED)
        self.stream(PERFZONE_BUFFER="512K")
        self.remove("app")
        self.assertEqual(self.counts(), dict.fromkeys(names + ["main"], 1))
        self.assertNotIn(b"never_called", (self.dir / "t.pzs").read_bytes())

    def test_record_names_a_program_that_is_replaced_as_it_ends(self):
        source = f"static void step(void) {{ {MARKED} }} int main(void) {{ step(); }}"
        for flags in ([], [NO_BUILD_ID]):
            with self.subTest(flags):
                self.build("app", source, INSTRUMENTED, *flags)
                self.build("next", source.replace("step", "leap"), INSTRUMENTED, *flags)
                self.perfzone("record", "-o", "t.pzs", "--", "sh", "-c",
                              "./app && mv next app && ./app && rm app")
                self.assertEqual(self.counts(), {"main": 2, "step": 1, "leap": 1, "marked": 2})
                self.assertLessEqual({"step", "leap"}, set(self.frames()))


if __name__ == "__main__":
    harness.main()
