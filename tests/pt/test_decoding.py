# SPDX-License-Identifier: MIT
"""Streams made with libipt's encoder: timing, overflow, filters, the kernel and rare packets."""

import json
import re

import harness
import servers
from pt_case import MAZE, MAZE_BASE, Case, encode, labels, maze_recording, outline

START = "psb 0 8000 10; "


class Timing(Case):
    def test_cyc_gives_each_call_its_cycles_and_its_time(self):
        # The core runs at twice the TSC's rate, and cycles with tracing off are not work's.
        calls = self.calls(self.script(
            "psb 0 8000 20; cyc 100; pge @work; cyc 40; tnt TN; cyc 60; pgd 0; cyc 5000; "
            "pge @work; cyc 30; fup @work_test; pgd 0; cyc 5000; pge @work_test; cyc 70; tnt TN; "
            "cyc 100; pgd 0", cyc=True))
        self.assertEqual([(call["instructions"], call["cycles"], call["duration_ns"], call["note"])
                          for call in calls], [(8, 100, 50, None), (8, 200, 2600, "interrupted")])

    def test_without_cyc_the_cycles_come_from_mtc_and_cbr(self):
        file = self.script("psb 0 8000 30; pge @work; mtc 11; tnt TT; mtc 12; mtc 13; tnt N; pgd 0")
        (call,) = self.calls(file)
        self.assertEqual((call["duration_ns"], call["cycles"]), (2400, 7200))
        self.assertIn("MTC", self.notices)
        self.assertIn("IPC 0.00 (4/2400)", self.perfzone("pt", "insns", file).stdout)

    def test_the_mtc_counter_wraps(self):
        (call,) = self.calls(self.script(f"psb 0 {254 * 800} 10; pge @work; mtc 255; tnt TN; "
                                         "mtc 0; mtc 1; pgd 0"))
        self.assertEqual(call["duration_ns"], 2400)

    def test_random_walks_agree_with_perf_with_libipt_and_with_what_was_put_in(self):
        for seed in (1, 2):
            made = json.loads(self.run_command(
                harness.program("pt_make_trace"), harness.program("pt_workload"), "walk.data",
                200000 if seed == 1 else 30000, seed).stdout)
            ours = (self.addresses if seed == 1 else self.assert_perf_agrees)("walk.data")
            self.assertEqual(len(ours), made["instructions"])
            self.assert_same_addresses(
                ours, self.run_command(harness.program("pt_libipt"), "walk.data").stdout.split())

        root, *calls = self.calls("walk.data")
        self.assertEqual((root["instructions"], root["cycles"]),
                         (made["instructions"], made["traced_cycles"]))
        self.assertAlmostEqual(root["duration_ns"], made["ticks"] / 2.4, delta=2)
        self.assertEqual(sum("tail" not in (call["note"] or "") for call in calls), made["calls"])
        self.assertTrue(all(call["complete"] for call in calls))


class Losses(Case):
    def test_overflow_ends_open_calls_and_decoding_goes_on_at_once(self):
        file = self.script(START + "pge @outer; tnt TT; ovf; fup @work_count; tnt N; "
                           "tip @outer_back; tip @start_again; tnt TNTT; fup @start_again; pgd 0")
        self.assertEqual(outline(self.calls(file)), [
            "outer? (trace lost)", ".work? (trace lost)", "work? (began unseen)",
            "outer? (began unseen)", "_start? (interrupted, began unseen, unfinished)", ".outer",
            "..work"])
        self.assertIn("(OVF)", self.notices)
        self.assertEqual(len(self.query("calls.pz", "SELECT * FROM gaps")), 1)
        self.assertEqual(self.perfzone_json("report", "calls.pz")["lost_events"], 1)

    def test_overflow_may_end_with_tracing_off(self):
        file = self.script(START + "pge @work; tnt T; ovf; pge @work; tnt TN; pgd 0")
        self.assertEqual(outline(self.calls(file)), ["work? (trace lost)", "work"])

    def test_a_call_into_missing_code_keeps_the_stack(self):
        file = self.script(START + "pge @through; tip 0x7000; tnt TNNT; tip 0x7100; "
                           "tip @through_back; pgd 0; pge @work; tnt TN; pgd 0")
        self.assertEqual(outline(self.calls(file)),
                         ["through? (trace lost)", ".[unknown]? (trace lost)", "work"])

    def test_packets_that_do_not_fit_the_code_are_dropped_up_to_the_next_psb(self):
        for wrong in ("pge @work; tip @asks; pge @asks; pgd 0", "pge @spins; tnt T"):
            file = self.script(f"{START}{wrong}; psb 0 9000 10; pge @work; tnt TN; pgd 0")
            calls = self.calls(file)
            self.assertEqual([call["complete"] for call in calls], [0, 1])
            self.assertIn("do not fit the code", self.notices)
            self.assertEqual("4 bytes were skipped" in self.notices, "asks" in wrong)


class Filters(Case):
    def only(self, function, end):
        start = labels()[function]
        return f"filter {start - MAZE_BASE:#x}/{labels()[end] - start:#x}@{MAZE}"

    def test_a_callee_outside_the_filter_is_marked_and_its_caller_is_whole(self):
        for target in ("@work", "0"):  # some CPUs leave the address out
            file = self.script(START + f"pge @outer; pgd {target}; pge @outer_back; "
                               "pgd @start_again; " * 3, filters=self.only("outer", "work"))
            calls = self.calls(file)
            self.assertEqual(outline(calls),
                             ["outer (callees not traced)", ".work? (not traced)"] * 3)
            self.assertEqual(calls[0]["instructions"], 4)

    def test_perf_agrees_on_a_filtered_stream(self):
        self.assert_perf_agrees(self.script(
            START + "pge @outer; pgd @work; pge @outer_back; pgd @start_again; " * 2,
            filters=self.only("outer", "work")))

    def test_a_tail_call_out_of_the_filter_leaves_a_path_but_no_duration(self):
        file = self.script(START + "pge @hops; pgd @work; " * 3)
        self.assertEqual(outline(self.calls(file)), ["hops? (return not traced)"] * 3)
        self.assertIn("no known duration", self.notices)
        (path,) = self.perfzone_json("pt", "paths", "calls.pz", "--function", "hops")["paths"]
        self.assertEqual((path["calls"], path["instructions"]["max"]), (3, 2))
        self.assertNotEqual(path["slowest_call_id"], "0")

    def test_a_tail_call_out_of_the_filter_is_timed_if_its_caller_is_traced(self):
        calls = self.calls(self.script(START + "pge @root; pgd @work; tsc 9000; pge @caller_back; "
                                       "tnt T; pgd 0"))
        self.assertEqual(outline(calls), [
            "root (callees not traced)", ".caller (callees not traced)",
            "..hops (callees not traced)", "...work? (tail call, not traced)"])
        self.assertEqual(calls[2]["duration_ns"], 1000)


class ControlFlow(Case):
    def test_an_interrupt_nests_and_does_not_change_the_path(self):
        file = self.script(START + "pge @work; fup @work_test; tip @on_interrupt; tip @work_test; "
                           "tnt TN; pgd 0; pge @work; tnt TTTN; pgd 0")
        self.assert_perf_agrees(file)
        self.assertEqual(outline(self.calls(file)),
                         ["work (interrupted)", ".on_interrupt (handler)", "work"])
        (path,) = self.perfzone_json("pt", "paths", "calls.pz", "--function", "work")["paths"]
        self.assertEqual(path["loops"][0]["trips"], {"min": 1, "mean": 2, "max": 3})

    def test_endless_tail_calls_do_not_deepen_the_stack(self):
        calls = self.calls(self.script(START + "pge @ping; " + "tnt NNNNN; " * 40 + "tnt T; pgd 0"))
        self.assertEqual((len(calls), max(call["depth"] for call in calls)), (401, 2))

    def test_a_jump_back_to_a_jump_table_is_a_loop_only_if_it_comes_round(self):
        self.calls(self.script(START + "pge @picks; tip @picks_end; pgd 0; " * 2
                               + "pge @picks; tip @picks_again; tip @picks_end; pgd 0"))
        paths = self.perfzone_json("pt", "paths", "calls.pz", "--function", "picks")["paths"]
        self.assertEqual([[loop["trips"]["max"] for loop in path["loops"]] for path in paths],
                         [[], [2]])

    def test_a_retpoline_is_a_tail_call(self):
        file = self.script(START + "pge @through; tip @retpoline; tip @work; tnt TN; "
                           "tip @through_back; pgd 0")
        self.assertEqual(outline(self.calls(file)), ["through", ".retpoline", "..work (tail call)"])

    def test_every_kind_of_event_is_listed_in_its_place(self):
        file = self.script(
            START + "pge @writes; ptw 0xabc @writes_at; tip @writes; ptw 0xdef; tip @atomic; "
            "tsx 1 0; fup @atomic_in; tsx 0 0; fup @atomic_out; tip @atomic; tsx 1 0; "
            "fup @atomic_in; tsx 0 1; fup @atomic_end; tip @atomic_fallback; tip @enters_guest; "
            "pip 0x5000 1; tip @work; fup @work_test; pip 0x6000 0; tip @guest_exit; tip @asks; "
            "tip @on_syscall; pip 0x7000 0; tnt TT; tip @asks_back; pwre 5; exstop; "
            "fup @asks_back; pwrx 5; cbr 30; pgd 0; stop")
        listing = self.perfzone("pt", "insns", file).stdout
        self.assertEqual(re.findall(r"  \[([A-Za-z][^]]*)\]", listing), [
            "power", "trace begin", "ptwrite", "return", "ptwrite", "return", "transaction begin",
            "transaction commit", "return", "transaction begin", "transaction abort", "return",
            "address space", "VM entry", "address space", "VM exit", "return", "system call",
            "address space", "call", "call", "return", "return", "system return", "power",
            "power: execution stops", "power", "power", "return", "trace end", "trace stop"])
        self.assertRegex(listing, r"ptwrite rax\n.*\[ptwrite\] 0xabc\n")
        self.assertRegex(listing, r"mov cr3, rax\n.*cr3 0x7000")
        self.assertIn("enters C6", listing)


class Routes(Case, servers.Case):
    def test_the_viewer_gets_paths_and_a_calls_disassembly(self):
        self.calls(self.script(START + "pge @work; tnt TN; pgd 0; " * 2
                               + "pge @work; tnt NTN; pgd 0; pge @work; tnt T"))
        server = self.watched(servers.view(self.dir, self.dir / "calls.pz"))
        base = f"sessions/{server.sessions()[0]['id']}/pt"
        slow = server.api(f"{base}/paths", name="work")["paths"][1]
        self.assertEqual((slow["parts_at"]["address"], slow["parts_at"]["taken"]),
                         (hex(labels()["work_branch"]), False))
        listing = server.api(f"{base}/disassembly", call=slow["slowest_call_id"])["instructions"]
        self.assertEqual([insn["runs"] for insn in listing], [1] * 8 + [2] * 3 + [1])
        server.api(f"{base}/disassembly", call=int(slow["slowest_call_id"]) + 1, status=404)
        server.api(f"{base}/paths", name="absent", status=404)
        server.api(f"{base}/paths", status=400)


class Threads(Case):
    def test_a_call_follows_its_thread_from_one_cpu_to_another(self):
        made = maze_recording(per_cpu=True)
        made.name(7, "second", tid=8)
        for cpu, tid, time, out in ((1, 7, 900, False), (1, 7, 2000, True), (1, 8, 2100, False),
                                    (0, 7, 2900, False)):
            made.switch(cpu, tid, time, out=out)
        made.packets(encode("psb 0 3000 10; pge @work_loop; tnt N; tsc 3500; pgd 0"), cpu=0)
        made.packets(encode("psb 0 1000 10; pge @work; tnt TT; fup @work_loop; pgd 0; tsc 2200; "
                            "pge @work; tnt NN; tsc 2300; pgd 0"), cpu=1)
        calls = self.calls(self.save(made.as_file()))
        self.assertEqual([(call["tid"], call["complete"], call["instructions"], call["duration_ns"])
                          for call in calls], [(7, 1, 11, 2500), (8, 1, 12, 100)])

    def test_in_the_kernel_the_thread_changes_where_the_stack_does(self):
        made = maze_recording(per_cpu=True)
        for tid, time in ((7, 900), (8, 2010), (7, 4010)):
            made.switch(0, tid, time)
        made.packets(encode("psb 0 1000 10; pge @asks; tip @on_syscall; tsc 2000; "
                            "tip @schedule_back; "
                            "tsc 2500; tip @on_syscall_back; tip @asks; tip @on_syscall; tsc 4000; "
                            "tip @schedule_back; tip @on_syscall_back; tsc 4100; tip @asks_back; "
                            "pgd 0"), cpu=0)
        calls = self.calls(self.save(made.as_file()))
        self.assertEqual(outline(call for call in calls if call["tid"] == 7),
                         ["asks", ".on_syscall (handler)", "..schedule", "...__switch_to"])


if __name__ == "__main__":
    harness.main()
