# SPDX-License-Identifier: MIT
"""`diff` on two Intel PT traces names the instructions that changed, and why."""

import os
import shutil
import time

import harness
from pt_case import Case

SOURCE = """\
volatile int sink;
__attribute__((noinline)) void store(int n)
{
%s    sink = n * 3;
#ifdef CHECKED
    if (sink < 0)
        __builtin_trap();
#endif
    sink += 2;
}
int main(void)
{
    for (int n = 0; n < 50; n++)
        store(n);
}
"""
NEW_CHECK = "    if (n == 7)\n        sink = 1;\n"


class Diff(Case):
    def trace(self, name, function, program):
        self.perfzone("pt", "record", "--step", "--function", function, "-o", f"{name}.data", "--",
                      program)
        self.perfzone("import", f"{name}.data")

    def build(self, name, check="", *flags, compiler="cc"):
        (self.dir / "app.c").write_text(SOURCE % check)
        self.run_command(compiler, "-O1", "-g", "-fno-stack-protector", *flags, "app.c", "-o",
                         "app")
        self.trace(name, "store", "./app")

    def changes(self, function):
        found = self.perfzone_json("diff", "before.pz", "after.pz")["intel_pt"]
        (changed,) = [each for each in found["functions"] if each["name"] == function]
        return changed

    def test_the_hardening_example(self):
        self.trace("before", "shuffle", harness.program("free_list"))
        self.trace("after", "shuffle", harness.program("free_list_hardened"))
        changed = self.changes("random_below")
        rows = changed["instructions"]
        self.assertEqual({(row["change"], row["label"]) for row in rows},
                         {("added", "inserted by the compiler")})
        self.assertEqual([row["ran"] for row in rows if "fs:[0x28]" in row["text"]],
                         ["every call"] * 2)
        self.assertEqual([row["ran"] for row in rows if "__stack_chk_fail" in row["text"]],
                         ["never"])
        self.assertEqual(sum(row["runs"] for row in rows),
                         changed["after"]["self_instructions"]
                         - changed["before"]["self_instructions"])
        self.assertRegex(self.perfzone("diff", "before.pz", "after.pz").stdout,
                         r"(?s)Build.*Functions.*Instructions\n.*random_below.*fs:\[0x28\]")

    def test_a_new_check_is_new_source_though_every_line_below_it_moved(self):
        self.build("before")
        self.build("after", NEW_CHECK)
        rows = self.changes("store")["instructions"]
        self.assertEqual({(row["source"], row["ran"]) for row in rows
                          if row["label"] == "new source" and not row["text"].startswith("jmp")},
                         {("if (n == 7)", "every call"), ("sink = 1;", "once")})
        self.assertEqual({row["change"] for row in rows}, {"added"})
        backwards = self.perfzone("diff", "after.pz", "before.pz").stdout
        self.assertIn("removed source", backwards)

    def test_a_check_that_a_macro_turns_on_is_new_source(self):
        self.build("before")
        self.build("after", "", "-DCHECKED")
        self.assertEqual({row["label"] for row in self.changes("store")["instructions"]
                          if row["source"] == "if (sink < 0)"}, {"new source"})

    def test_a_new_check_is_found_though_the_old_source_was_gone_at_import(self):
        self.build("before")
        self.build("after", NEW_CHECK)
        self.perfzone("import", "before.data")
        rows = self.changes("store")["instructions"]
        self.assertLessEqual({("added", "if (n == 7)", "new source")},
                             {(row["change"], row["source"], row["label"]) for row in rows})
        self.assertIn("line numbers alone", self.perfzone("diff", "before.pz", "after.pz").stdout)

    def test_source_that_was_edited_between_build_and_recording_is_left_out(self):
        self.build("first")
        (self.dir / "app.c").write_text(SOURCE % NEW_CHECK)
        for name, age in (("app", 20), ("app.c", 10)):
            os.utime(self.dir / name, (time.time() - age,) * 2)
        shutil.rmtree(self.dir / "cache")
        self.trace("second", "store", "./app")
        (self.dir / "app").unlink()
        self.perfzone("import", "second.data")
        listing = self.perfzone_json("pt", "paths", "second.pz", "--function", "store",
                                     "--path", "1")
        self.assertEqual({insn["source"] for insn in listing["instructions"]}, {None})

    def test_a_table_that_is_cut_short_keeps_the_dearest_changes(self):
        self.build("before")
        self.build("after", '    if (__builtin_expect(n == 7, 1))\n        __asm__('
                   '"cld; cld; cld; cld; cld");\n    __asm__("stc");\n')
        table = self.perfzone("diff", "before.pz", "after.pz", "--limit", "1").stdout
        self.assertRegex(table, r"(?s)stc .*more in store; --limit 0")

    def test_what_clang_inserts_with_no_line_is_the_compilers(self):
        self.need_tool("clang")
        self.build("before", compiler="clang")
        self.build("after", "", "-fstack-protector-all", compiler="clang")
        self.assertEqual({row["label"] for row in self.changes("store")["instructions"]
                          if "fs:[0x28]" in row["text"]}, {"inserted by the compiler"})

    def test_the_same_build_has_no_changes(self):
        self.build("before")
        self.trace("after", "store", "./app")
        found = self.perfzone_json("diff", "before.pz", "after.pz")["intel_pt"]
        self.assertEqual(found["functions"], [])

    def test_the_same_instructions_taking_more_cycles(self):
        for name, cycles in (("before", 6), ("after", 306)):
            self.script("psb 0 8000 10; " + f"pge @work; cyc 4; tnt T; cyc {cycles}; tnt N; cyc 1; "
                        "pgd 0; " * 20, f"{name}.data", cyc=True)
            self.perfzone("import", f"{name}.data")
        rows = self.changes("work")["instructions"]
        self.assertEqual([(row["text"].split()[0], row["label"], row["cycles_per_call"])
                          for row in rows],
                         [(name, "more cycles (cache or layout)", 100) for name in
                          ("nop", "dec", "jnz")])


if __name__ == "__main__":
    harness.main()
