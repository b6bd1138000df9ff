# SPDX-License-Identifier: MIT
"""Recorded text stays text on a terminal, and stays exact for programs."""

import contextlib
import csv
import io
import json
import os
import pty
import shutil
import subprocess
import tty
import unicodedata

import harness
import servers

# What controls.c records. Python has its one byte that is not UTF-8 as a lone surrogate.
NAME = "a\x1b]0;t\a\r\x7f\x9b \udc9b \u202e\u2067\u061c\u2028z"
SHOWN = "a\\x1b]0;t\\x07\\x0d\\x7f\\u009b \\x9b \\u202e\\u2067\\u061c\\u2028z"
SELECT = "SELECT name, text FROM zones WHERE depth = 0"


class Controls(servers.Case):
    def setUp(self):
        super().setUp()
        self.program = shutil.copy(harness.program("cli_controls"), self.dir / f"app {NAME}")
        self.perfzone("record", "-o", "t.pz", "--", self.program)

    def on_terminal(self, *words):
        ours, theirs = pty.openpty()
        tty.setraw(theirs)
        process = self.start_command(harness.PERFZONE, *words, stdout=theirs,
                                     stderr=subprocess.PIPE, env={"NO_COLOR": "1"})
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # how a terminal says that it was closed
            while piece := os.read(ours, 65536):
                shown += piece
        os.close(ours)
        return shown + process.stderr.buffer.read()

    def assert_inert(self, output, what):
        text = output.decode()
        self.assertEqual({c for c in text if unicodedata.category(c) in ("Cc", "Cf", "Zl", "Zp")}
                         - {"\n"}, set(), what)
        self.assertIn("\\u202e", text, what)

    def test_every_command_spells_controls_out(self):
        results = [("report", "t.pz"), ("report", "t.pz", "--zone", NAME), ("diff", "t.pz", "t.pz"),
                   ("why", "t.pz", "--zone", NAME), ("sql", "t.pz", SELECT)]
        others = [("sql", "t.pz", "--csv", f'SELECT text AS "{NAME}" FROM zones'),
                  *(("export", "t.pz", "-f", name) for name in ("csv", "chrome", "folded")),
                  ("export", "t.pz", "-f", "csv", "-o", "/dev/stdout"),
                  ("why", "t.pz", "--zone", NAME[1:]), ("sql", "t.pz", f'SELECT * FROM "{NAME}"'),
                  ("report", NAME), ("report", f"--{NAME}"), (NAME,)]
        for words in results + [(*words, "--json") for words in results] + others:
            self.assert_inert(self.on_terminal(*words), words)
        self.assertIn(SHOWN, self.on_terminal("sql", "t.pz", "--csv", SELECT).decode())

    def test_json_and_piped_csv_keep_the_text(self):
        self.assertIn(NAME, self.zones("t.pz"))
        piped = subprocess.check_output([harness.PERFZONE, "sql", "t.pz", "--csv", SELECT],
                                        cwd=self.dir).decode(errors="surrogateescape")
        self.assertEqual(list(csv.reader(io.StringIO(piped, newline="")))[1][0], NAME)
        self.assertEqual(self.perfzone_json("sql", "t.pz", SELECT)["rows"][0][0], NAME)

    def test_the_servers_log_and_answers_are_inert(self):
        server = self.serve()
        self.run_command(self.program, env={"PERFZONE_OUTPUT": server.output})
        session = self.session_in_state(server, "ended")
        body = server.request(f"/api/v1/sessions/{session['id']}/stats").body
        self.assert_inert(body, "stats")
        self.assertIn(NAME, [row["name"] for row in json.loads(body)["rows"]])
        server.request("/", headers={"Host": os.fsencode(NAME.replace("\r", ""))})
        self.assert_inert(server.log_path.read_bytes(), "the log")


if __name__ == "__main__":
    harness.main()
