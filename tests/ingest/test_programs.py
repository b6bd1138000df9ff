# SPDX-License-Identifier: MIT
"""Every kind of data, from real programs through `record` to `report`."""

import re
import shutil
import unittest

from harness import BUILD, SANITIZE, Case, main, program


def by(key, rows):
    return {row[key]: row for row in rows}


class Recorded(Case):
    def record(self, name, *options, arguments=()):
        self.perfzone("record", "-o", "t.pz", *options, "--", program(name), *arguments)
        report = self.perfzone_json("report", "t.pz")
        self.assertEqual(report["lost_events"], 0)
        return report

    def assert_has(self, row, **members):
        self.assertEqual({key: row[key] for key in members}, members)


class Markup(Recorded):
    def check_all_kinds(self, report):
        ledger = report["locks"][0]
        self.assert_has(ledger, name="ledger <1>", waits=1, holds=2, failed_tries=1, timeouts=0)
        self.assert_has(ledger["holders"][0], zone="audit", wait_ns=ledger["wait_ns"])
        self.assertLess(ledger["wait_ns"], by("name", report["zones"])["pay"]["total_ns"])
        self.assert_has(report["locks"][1], name="table", waits=0, holds=1, max_wait_ns=None)

        self.assert_has(report["memory"]["pools"][0], name="arena", allocations=3, peak_bytes=3000,
                        allocated_bytes=3500, live_bytes=1500, never_freed=2,
                        never_freed_bytes=1500)
        zones = by("zone", report["memory"]["zones"])
        self.assert_has(zones["load"], allocated_bytes=3000, never_freed_bytes=1000)
        self.assert_has(zones[None], allocated_bytes=500)
        self.assertGreater(report["memory"]["resident"][0]["peak_bytes"], 100000)

        self.assert_has(report["plots"][0], name="depth", points=11, min=-3, mean=2, max=7, last=7)
        self.assert_has(report["frames"][0], name="frame", count=10)
        self.assert_has(report["messages"][0], name="frame %d of %s", count=11)
        self.assertEqual(report["messages"][0]["first"]["text"], "frame 0 of ten")
        self.assert_has(report["async_spans"][0], name="job", count=3, incomplete=1)
        self.assertEqual(report["async_spans"][0]["slowest"]["text"], "kind=report")
        self.assertGreater(report["overhead"][0]["events"], 50)

    def test_every_kind_under_record(self):
        self.check_all_kinds(self.record("all_kinds"))
        query = ("SELECT waits, (SELECT sum(failed) FROM lock_waits) FROM locks "
                 "WHERE name LIKE 'ledger%'")
        self.assertEqual(self.perfzone("sql", "t.pz", query, "--csv").stdout.split()[-1], "1,1")
        text = self.perfzone("report", "t.pz").stdout
        self.assertRegex(text, r"ledger <1> +audit .* main\n")
        self.assertRegex(text, r"arena +3\.00 kB .* 1\.50 kB +2\n")
        self.assertRegex(text, r"depth +11 +-3 +2 +7 +7\n")

    def test_every_kind_from_a_stream_file(self):
        self.run_command(program("all_kinds"), env={"PERFZONE_OUTPUT": "t.pzs"})
        self.check_all_kinds(self.perfzone_json("report", "t.pzs"))

    def test_ranges_and_threads_narrow_the_sections(self):
        peak_at = int(self.record("all_kinds")["memory"]["pools"][0]["peak_at"])
        early = self.perfzone_json("report", "t.pz", "--to", f"{peak_at}ns")
        self.assert_has(early["memory"]["pools"][0], allocations=1, peak_bytes=1000,
                        live_bytes=1000)
        self.assertEqual(early["plots"], [])
        late = self.perfzone_json("report", "t.pz", "--from", f"{peak_at + 1}ns")
        self.assert_has(late["memory"]["pools"][0], allocations=1, peak_bytes=3000)
        holder = self.perfzone_json("report", "t.pz", "--thread", "main")
        self.assert_has(holder["locks"][0], waits=0, holds=1)
        self.assertEqual(self.perfzone_json("report", "t.pz", "--thread", "clerk")["messages"], [])

    def test_a_wait_shows_as_blocked_time(self):
        report = self.record("all_kinds")
        if not report["thread_states"]:
            self.skipTest(f"no thread state here: {report['notices']}")
        clerk = by("thread", report["thread_states"])["clerk"]
        self.assertGreater(clerk["blocks"], 0)
        self.assertGreater(clerk["blocked_ns"], 0)

    def test_stacks_have_function_file_and_line(self):
        report = self.record("all_kinds", "--stacks", "locks,memory")
        waiter = report["locks"][0]["stacks"][0]["frames"]
        self.assertEqual([frame["function"] for frame in waiter[:2]], ["pay", "work"])
        source = open(waiter[1]["file"], encoding="utf-8").read().splitlines()
        self.assertEqual(source[waiter[1]["line"] - 1].strip(), "pay();")
        self.assertEqual((waiter[0]["file"], source[waiter[0]["line"] - 1].strip()),
                         (waiter[1]["file"], "pz_pthread_mutex_lock(&ledger);"))
        self.assertEqual(report["memory"]["stacks"][0]["frames"][0]["function"], "load")

    def test_a_wait_that_never_ends_names_its_holder(self):
        ledger = self.record("all_kinds", arguments=["deadlock"])["locks"][0]
        self.assert_has(ledger, name="ledger <1>", waits=0, unfinished_waits=1)
        self.assert_has(ledger["holders"][0], zone="audit")
        self.assertIn("1 still waiting", self.perfzone("report", "t.pz").stdout)


class Preloaded(Recorded):
    def setUp(self):
        super().setUp()
        if SANITIZE:
            self.skipTest("a sanitizer must be the first to interpose")

    def check_plain_program(self, name, marked):
        report = self.record(name, "--locks", "--memory")
        self.assertEqual(len(report["overhead"]), 1, "one runtime records the process")
        locks = by("name", report["locks"])
        self.assert_has(locks["busy_lock"], waits=2, timeouts=1, holds=2)
        self.assert_has(locks["busy_lock"]["holders"][0], known=True, waits=2,
                        zone="use_locks" if marked else None)
        self.assertGreaterEqual(locks["queue_lock"]["holds"], 3, "a condition wait parts two holds")
        self.assert_has(locks["cache+0x8"], holds=1, failed_tries=1)
        for lock in "wrapped_lock", "checked_lock", "c11_lock":
            self.assertEqual(locks[lock]["holds"], 1, lock)

        heap = report["memory"]["pools"][0]
        self.assertEqual(heap["name"], "heap")
        self.assertAlmostEqual(heap["peak_bytes"], 3000000, delta=5000)
        self.assertAlmostEqual(heap["never_freed_bytes"], 1000003, delta=5000)
        if marked:
            zones = by("zone", report["memory"]["zones"])
            self.assert_has(zones["use_memory"], allocations=5, allocated_bytes=3000970,
                            never_freed=0)
            self.assert_has(zones["leak"], never_freed=1, never_freed_bytes=1000003)

    def test_with_no_markup(self):
        self.check_plain_program("plain_program", False)

    def test_with_the_static_library(self):
        self.check_plain_program("plain_program_static", True)

    def test_with_the_shared_library(self):
        self.check_plain_program("plain_program_shared", True)

    def test_each_flag_records_only_its_own(self):
        self.assertEqual(self.record("plain_program", "--locks")["memory"]["pools"], [])
        report = self.record("plain_program", "--memory", "--stacks", "memory")
        self.assertEqual(report["locks"], [])
        frames = report["memory"]["stacks"][0]["frames"]
        self.assertEqual([frame["function"] for frame in frames[:2]], ["malloc", "leak"])

    def test_busy_threads_and_a_fork_leave_no_holder_unknown(self):
        report = self.record("plain_program", "--locks", "--memory", arguments=["churn"])
        lock = by("name", report["locks"])["busy_lock"]
        self.assertEqual(lock["holds"], 80000)
        self.assertTrue(all(holder["known"] for holder in lock["holders"]))
        child, parent = report["memory"]["pools"]
        self.assertEqual(child["never_freed_bytes"], 1000003)
        self.assertGreaterEqual(parent["allocations"], 80000)
        self.assertLess(parent["never_freed_bytes"], 5000)

    def test_allocations_agree_with_valgrind(self):
        self.need_tool("valgrind")
        summary = self.run_command("valgrind", "sort", __file__).stderr.replace(",", "")
        count = int(re.search(r"(\d+) allocs", summary)[1])
        self.perfzone("record", "--memory", "-o", "t.pz", "--", "sort", __file__)
        heap = self.perfzone_json("report", "t.pz")["memory"]["pools"][0]
        self.assertEqual(heap["allocations"], count)

    def test_a_static_program_is_explained(self):
        self.run_command("cc", "-static", "-xc", "-", input="int main(void) { return 0; }")
        self.assertIn("statically linked", self.perfzone("record", "--locks", "./a.out").stderr)

    def test_a_tree_at_a_path_with_a_space(self):
        moved = self.dir / "my tools"
        library = next(BUILD.glob("lib*/**/libperfzone-preload.so")).relative_to(BUILD)
        for file in library, "bin/perfzone":
            (moved / file).parent.mkdir(parents=True)
            shutil.copy(BUILD / file, moved / file)
        command = moved / "bin/perfzone", "record", "--locks", program("plain_program")
        self.run_command(*command)
        self.assertIn("busy_lock", self.perfzone("report", "perfzone.pz").stdout)
        (moved / library).unlink()
        self.assertIn(library.name, self.run_command(*command, status=125).stderr)


class CPlusPlus(Recorded):
    def check(self, report):
        locks = by("name", report["locks"])
        self.assert_has(locks["world"], waits=1, holds=2)
        self.assertEqual(locks["world"]["holders"][0]["zone"], "update")
        self.assertEqual(locks["game::unnamed"]["holds"], 2)
        self.assertEqual(locks["timed"]["holds"], 1)
        self.assert_has(locks["assets"], holds=1, failed_tries=1)
        self.assertEqual(by("name", report["zones"])["level 3"]["count"], 1)
        self.assert_has(report["async_spans"][0], name="request", count=1, incomplete=0)
        self.assert_has(report["memory"]["pools"][0], name="meshes", allocations=2, live_bytes=0)

    def test_wrappers(self):
        self.check(self.record("cpp_api"))

    @unittest.skipIf(SANITIZE, "a sanitizer must be the first to interpose")
    def test_wrappers_do_not_repeat_what_is_interposed(self):
        self.check(self.record("cpp_api", "--locks"))

    def test_disabled_it_needs_no_library(self):
        self.run_command(program("cpp_api_disabled"), env={"PERFZONE_OUTPUT": "t.pzs"})
        self.assertFalse((self.dir / "t.pzs").exists())


if __name__ == "__main__":
    main()
