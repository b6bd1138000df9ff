# SPDX-License-Identifier: MIT
"""Commands that are interrupted, or that find nothing."""

import signal

import harness

EVENT = '{"ph":"X","name":"tick","pid":1,"tid":1,"ts":%d,"dur":1}'


class Unfinished(harness.Case):
    def write_json(self, count):
        (self.dir / "t.json").write_text(f"[{','.join(EVENT % (2 * i) for i in range(count))}]")

    def interrupt(self, scratch, number, *words):
        before = set(self.dir.iterdir())
        process = self.start_command(
            harness.PERFZONE, *words, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
        while not any(self.dir.glob(scratch)):
            self.assertIsNone(process.poll(), "it ended before it made anything")
        process.send_signal(number)
        self.assertIn(process.wait(), (-number, 0))
        output = self.dir / words[-1]  # on a busy machine it may be whole before the signal
        self.assertEqual(set(self.dir.iterdir()) - {output}, before)

    def test_an_interrupted_import_or_export_leaves_nothing(self):
        self.write_json(200000)
        self.interrupt("a.pz*", signal.SIGINT, "import", "t.json", "-o", "a.pz")
        self.perfzone("import", "t.json")
        self.interrupt("a.db*", signal.SIGINT, "export", "t.pz", "-o", "a.db")
        self.interrupt("a.csv*", signal.SIGTERM, "export", "t.pz", "-o", "a.csv")

    def test_a_range_with_no_calls_is_named_as_the_cause(self):
        self.write_json(3)
        self.perfzone("import", "t.json")
        for words in (("why", "--zone", "tick"), ("report", "--zone", "tick"), ("diff", "t.pz"),
                      ("export", "--format", "csv")):
            done = self.perfzone(words[0], "t.pz", *words[1:], "--from", "1s")
            self.assertIn("range", done.stdout + done.stderr, words)


if __name__ == "__main__":
    harness.main()
