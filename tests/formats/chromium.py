# SPDX-License-Identifier: MIT
"""Chromium as a producer. It is slow to start, so a tier runs this and CTest does not."""

import collections
import os
import re

import chrome_json
import harness


class Chromium(chrome_json.Case):
    def record(self, form):
        self.need_tool("chromium")
        page = self.dir / "page.html"
        page.write_text("<script>performance.measure('from the page', {start: 0, end: 1})</script>")
        self.run_command(
            "chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
            "--disable-background-networking", "--disable-component-update", "--disable-sync",
            "--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={self.dir}/profile",
            *(["--no-sandbox"] if os.geteuid() == 0 else []),
            "--trace-startup=toplevel,toplevel.flow,startup,navigation,blink.user_timing",
            f"--trace-startup-format={form}", "--trace-startup-duration=0",
            f"--trace-startup-file={self.dir}/chromium.{form}", "--dump-dom", page.as_uri())

    def test_protobuf_against_protocs_reading(self):
        self.need_tool("protoc")
        self.record("proto")
        self.perfzone("import", "chromium.proto", "-o", "t.pz")
        with open(self.dir / "chromium.proto", "rb") as trace:
            text = self.run_command("protoc", "--decode_raw", stdin=trace).stdout
        events = re.findall(r"^  11 \{\n((?:    .*\n)*)", text, re.M)
        types = collections.Counter(re.findall(r"^    9: (\d)$", "".join(events), re.M))
        legacy = sum(bool(re.search(r"^    6 \{\n(      .*\n)*?      2: (83|88|98)\n", event, re.M))
                     for event in events)
        self.assertEqual(
            self.sql("SELECT (SELECT count(*) FROM zones) + (SELECT count(*) FROM async_spans)"),
            [[types["1"] + legacy]])
        [[measured]] = self.sql("SELECT duration_ns FROM zones WHERE name = 'from the page'")
        self.assertAlmostEqual(measured, 1_000_000, delta=200_000)
        self.assertIn(["CrBrowserMain"], self.sql("SELECT name FROM threads"))
        self.assertGreater(self.sql("SELECT count(*) FROM flows WHERE from_zone_id")[0][0], 100)

    def test_json_against_a_naive_reader(self):
        self.record("json")
        self.check_against_naive_reader(self.dir / "chromium.json", 500)
        self.assertIn(["CrBrowserMain"], self.sql("SELECT name FROM threads"))
        self.assertNotEqual(self.sql("SELECT count(*) FROM async_spans WHERE complete"), [[0]])


if __name__ == "__main__":
    harness.main()
