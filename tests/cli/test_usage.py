# SPDX-License-Identifier: MIT
"""What every command does alike: help, suggestions, quantities, colour and pipes."""

import os
import pty
import re
import subprocess

import harness


class Usage(harness.Case):
    def commands(self):
        listing = self.perfzone("--help").stdout
        names = re.findall(r"^  ((?:pt |pmu )?[a-z]+) +[a-z]", listing.split("Example:")[0], re.M)
        self.assertIn("report", names)
        return names

    def trace(self):
        events = '[{"name":"a","ph":"X","ts":0,"dur":2000000,"pid":1,"tid":1}]'
        (self.dir / "a.json").write_text(events)
        self.perfzone("import", "a.json", "-o", "a.pz")
        return "a.pz"

    def test_every_command_has_help_whose_example_uses_real_options(self):
        for name in self.commands():
            text = self.perfzone(*name.split(), "--help").stdout
            described, example = text.split("\nExample\n")
            self.assertIn(f"perfzone {name}", example)
            for line in example.splitlines():
                if line.strip().startswith(f"perfzone {name} "):
                    for option in re.findall(r" (--[a-z-]+)", line.split(" -- ")[0]):
                        self.assertRegex(described, rf"{option}\b", name)
            self.assertEqual(self.perfzone("help", *name.split()).stdout, text)

    def test_the_man_page_covers_every_command(self):
        page = self.perfzone("help", "--man").stdout
        for name in self.commands():
            self.assertIn(f".SS perfzone {name} ", page)

    def test_misspellings_get_the_nearest_name(self):
        for words, meant in ((["reprot"], "'report'"), (["pt", "packet"], "'pt packets'"),
                             (["report", "x", "--jsno"], "--json"),
                             (["report", "x", "--js"], "--json")):
            self.assertIn(f"did you mean {meant}?", self.perfzone(*words, status=2).stderr)

    def test_wrong_usage_is_one_line_and_status_2(self):
        trace = self.trace()
        for words, cause in ((["report"], "needs SOURCE"), (["check", "a", "b"], "unexpected"),
                             (["report", "a", "--from"], "needs a value"),
                             (["report", trace, "--from", "10"], "not a duration"),
                             (["report", "a", "--sort", "size"], "not one of"),
                             (["report", trace, "--from", "2s", "--to", "1s"], "before --to")):
            done = self.perfzone(*words, status=2)
            self.assertEqual((done.stdout, done.stderr.count("\n")), ("", 1))
            self.assertIn(cause, done.stderr)

    def test_a_duration_may_be_one_word_or_two(self):
        trace = self.trace()
        for words, names in ((["1.5", "s"], ["a"]), (["1.5 s"], ["a"]), (["2500ms"], [])):
            self.assertEqual(list(self.zones(trace, "--from", *words)), names)
        why = self.perfzone_json("why", trace, "--zone", "a", "--over", "1.5", "s")
        self.assertEqual(why["threshold_ns"], 1500000000)

    def test_no_output_moves_a_folder_of_other_files_aside(self):
        self.trace()
        (self.dir / "work").mkdir()
        (self.dir / "work" / "notes").touch()
        done = self.perfzone("import", "a.json", "-o", "work", status=1)
        self.assertIn("work exists and is not a trace", done.stderr)
        self.assertTrue((self.dir / "work" / "notes").exists())

    def test_version(self):
        self.assertRegex(self.perfzone("--version").stdout, r"^perfzone \d+\.\d+\.\d+\n$")

    def on_terminal(self, *words, **env):
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        subprocess.run([harness.PERFZONE, *words], stdout=theirs, cwd=self.dir, check=True,
                       env=harness.environment({"TERM": "xterm", "NO_COLOR": "", **env}))
        os.close(theirs)
        return os.read(ours, 1 << 16).decode()

    def test_colour_is_only_for_terminals_that_want_it(self):
        trace = self.trace()
        self.assertIn("\033[", self.on_terminal("report", trace))
        self.assertNotIn("\033[", self.on_terminal("report", trace, NO_COLOR="1"))
        self.assertNotIn("\033[", self.perfzone("report", trace).stdout)

    def test_output_that_cannot_be_written_is_a_failure(self):
        done = self.run_command("sh", "-c", '"$0" report "$1" >/dev/full', harness.PERFZONE,
                                self.trace(), status=1)
        self.assertIn("No space left", done.stderr)

    def complete(self, *words):
        script = self.perfzone("help", "--bash-completion").stdout + (
            'COMP_WORDS=(perfzone "$@"); COMP_CWORD=$#\n'
            '_perfzone perfzone "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}"')
        return set(self.run_command("bash", "-c", script, "bash", *words).stdout.split())

    def test_bash_completes_commands_options_and_choices(self):
        self.assertEqual(self.complete("re"), {"record", "report"})
        self.assertEqual(self.complete("pt", "pa"), {"packets", "paths"})
        self.assertEqual(self.complete("report", "a.pz", "--th"), {"--thread"})
        self.assertEqual(self.complete("report", "--sort", "p"), {"p50", "p99"})
        self.assertEqual(self.complete("report", "a"), set())


if __name__ == "__main__":
    harness.main()
