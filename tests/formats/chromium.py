# SPDX-License-Identifier: MIT
"""Chromium as a producer of JSON. It is slow to start, so a tier runs this and CTest does not."""

import os

import chrome_json
import harness


class Chromium(chrome_json.Case):
    def test_a_startup_trace(self):
        self.need_tool("chromium")
        page = self.dir / "page.html"
        page.write_text("<script>performance.measure('from the page', {start: 0, end: 1})</script>")
        self.run_command(
            "chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
            "--disable-background-networking", "--disable-component-update", "--disable-sync",
            "--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={self.dir}/profile",
            *(["--no-sandbox"] if os.geteuid() == 0 else []),
            "--trace-startup=toplevel,startup,navigation,blink.user_timing",
            "--trace-startup-format=json", "--trace-startup-duration=0",
            f"--trace-startup-file={self.dir}/chromium.json", "--dump-dom", page.as_uri())
        self.check_against_naive_reader(self.dir / "chromium.json", 500)
        self.assertIn(["CrBrowserMain"], self.sql("SELECT name FROM threads"))
        self.assertNotEqual(self.sql("SELECT count(*) FROM async_spans WHERE complete"), [[0]])


if __name__ == "__main__":
    harness.main()
