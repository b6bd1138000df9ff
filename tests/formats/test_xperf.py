# SPDX-License-Identifier: MIT
"""`perfzone import` of xperf's CSV: real rows, a simulated machine and resaved files."""

import csv
import random

import harness

HEADER = [
    "BeginHeader",
    "   Pmc,  TimeStamp,   ThreadID, INST_RETIRED, L1D_CACHE",
    "   CSwitch,  TimeStamp, New Process Name ( PID),    New TID, Old Process Name ( PID),"
    "    Old TID,  OldState,  Wait Reason, CPU, IdealProc",
    "EndHeader",
]
SLICES = """
    SELECT tid, zones.name, start_ns, duration_ns,
           (SELECT value FROM zone_counters WHERE zone_id = zones.id AND name = '{}'),
           (SELECT value FROM zone_counters WHERE zone_id = zones.id AND name = '{}')
    FROM zones JOIN threads ON threads.id = thread_id"""


def program_of(tid):
    return {0: "Idle", 8: "my, app (x86).exe"}.get(tid, "game.exe")


def switch(time, cpu, new, old, totals=None, state="Waiting"):
    pmc = [f"   Pmc, {time:10}, {new:10}, {totals[0]}, {totals[1]}"] if totals else []
    return pmc + [f"   CSwitch, {time:10}, {program_of(new)} ({new and 77:4}), {new:6}, "
                  f"{program_of(old)} ({old and 77:4}), {old:6}, {state}, WrQueue, {cpu:3}, 0"]


TWO_SWITCHES = HEADER + switch(10, 0, 8, 0, (100, 200)) + switch(25, 0, 0, 8, (130, 207))
ONE_SLICE = [(8, "my, app (x86).exe", 10000, 15000, 30, 7)]


class Import(harness.Case):
    def import_bytes(self, data, status=0):
        (self.dir / "in.csv").write_bytes(data)
        return self.perfzone("import", "in.csv", "-o", "out.pz", status=status).stderr

    def import_lines(self, lines, status=0):
        return self.import_bytes("".join(line + "\r\n" for line in lines).encode(), status)

    def query(self, query):
        _, *rows = csv.reader(self.perfzone("sql", "out.pz", query, "--csv").stdout.splitlines())
        return [tuple(int(cell) if cell.isdigit() else cell or None for cell in row)
                for row in rows]

    def slices(self, first="INST_RETIRED", second="L1D_CACHE"):
        return self.query(SLICES.format(first, second))

    def test_real_rows_give_the_published_differences(self):
        data = self.shared_data("windows")
        self.import_bytes((data / "uiforetw-xperf.csv").read_bytes())
        self.assertCountEqual(self.slices("BranchInstructions", "BranchMispredictions"),
                              [(7904, "conhost.exe", 64693000, 11000, 1539, 239),
                               (0, "Idle", 64690000, 20000, 354, 33),
                               (13212, "MsMpEng.exe", 64648000, 14000, None, None),
                               (5912, "tracelog.exe", 64631000, 59000, None, None)])
        self.import_bytes((data / "easyperf-xperf.csv").read_bytes())
        self.assertEqual(self.slices("BranchMispredictions", "BranchInstructions"),
                         [(5956, "ConditionalCount.exe", 214810000, 11000, 179, 1906)])

        earlier = (data / "uiforetw-xperf-error-line.csv").read_bytes()
        later = (b"Pmc, 2428280, 0, 45813800, 2146040\nCSwitch, 2428280, Idle (0), 0, 0, -1, 0, 0, "
                 b"System (4), 84, 23, -1, Waiting, WrQueue, NonSwap, 6, 2, 4, 0, 0, 0\n")
        self.assertIn("pmc1", self.import_bytes(earlier + later))
        self.assertEqual(self.slices("pmc1", "pmc2"), [(84, "System", 2428274000, 6000, 31, 1)])

    def test_counts_go_to_the_thread_that_did_the_work(self):
        chance = random.Random(1)
        lines, expected = list(HEADER), []
        cpus = {cpu: (0, None, [2**53 + cpu, 0]) for cpu in (0, 1, 2, 70)}
        for time in range(1, 3000):
            cpu = chance.choice(list(cpus))
            old, since, totals = cpus[cpu]
            new = chance.choice([0, *sorted({4, 8, 12, 16} - {each[0] for each in cpus.values()})])
            work = [chance.randrange(10**6), chance.randrange(10)]
            totals = [total + done for total, done in zip(totals, work)]
            lines += switch(time, cpu, new, old, totals)
            cpus[cpu] = (new, time, totals)
            if since:
                expected.append((old, program_of(old), since * 1000, (time - since) * 1000, *work))
        self.import_lines(lines)
        self.assertCountEqual(self.slices(), expected)

    def test_what_cannot_be_known_is_left_out_and_told(self):
        told = self.import_lines(
            HEADER + ["OS Version: 10.0.22621, Trace Size: 9KB, Events Lost: 12, Buffers lost: 0"] +
            switch(1, 0, 4, 0, (500, 500)) + switch(2, 0, 12, 4, (900, 3)) +
            switch(3, 0, 4, 16, (950, 4)) +
            ["Pmc, 4, 0, 999, 9", "SysCallEnter, 4, game.exe (77), 4"] + switch(4, 0, 0, 4))
        self.assertEqual([row[2:] for row in self.slices()],
                         [(1000, 1000, None, None), (3000, 1000, None, None)])
        self.assertRegex(told, r"(?s)lost 12 events.*a total fell: 2.*out of order: 1")

    def test_time_between_slices_is_blocked_or_preempted(self):
        self.import_lines(HEADER + switch(0, 0, 4, 0) + switch(1, 0, 0, 4, state="Ready") +
                          switch(3, 1, 4, 0) + switch(7, 1, 0, 4) + switch(15, 1, 4, 0) +
                          switch(31, 1, 0, 4))
        self.assertEqual(
            self.query("SELECT state, sum(duration_ns) FROM thread_states GROUP BY 1 ORDER BY 1"),
            [("blocked", 8000), ("preempted", 2000), ("running", 21000)])

    def test_the_file_may_have_been_through_a_shell_or_a_spreadsheet(self):
        text = "\r\n".join(TWO_SWITCHES)
        cells = [[cell.replace("my\0", "my,") for cell in line.replace("my,", "my\0").split(",")]
                 for line in TWO_SWITCHES]
        for data in [text.encode("utf-16"), text.encode("utf-8-sig"),
                     text.replace("\r\n", "\n\n").encode(),
                     text.replace("EndHeader", "EndHeader\nImage, \xff\xfe").encode("latin-1"),
                     "\n".join(";".join(row) + ";;" for row in cells).encode(),
                     "\n".join(";".join(row + [""] * (10 - len(row)) + ["a remark"])
                               for row in cells).encode(),
                     "\n".join("\t".join(row) for row in cells).encode(),
                     "\n".join(",".join(f'"{cell}"' for cell in row) for row in cells).encode()]:
            with self.subTest(data[:40]):
                self.import_bytes(data)
                self.assertEqual(self.slices(), ONE_SLICE)

    def test_a_cut_file_keeps_its_whole_rows(self):
        told = self.import_bytes("\n".join(TWO_SWITCHES + ["CSwitch, 30, gam"]).encode())
        self.assertIn("cut short", told)
        self.assertEqual(self.slices(), ONE_SLICE)

    def test_bad_files_are_refused_with_the_line_and_the_cause(self):
        for lines, cause in [
                (HEADER, "no CSwitch rows"),
                (HEADER + switch(1, 0, 4, 0, ("1.2E+11", 1)), "line 5: a counter is '1.2E+11'"),
                (HEADER + ["Pmc, 1, 4, 100"], "line 5: a Pmc row has 4 columns where 5"),
                (HEADER + switch(1, 5000, 4, 0), "line 5: CPU is '5000'"),
                (["CSwitch, TimeStamp, CPU"], "no column 'New Process Name'"),
                (["Pmc, TimeStamp, ThreadID, " + ",".join(f"c{i}" for i in range(99))],
                 "more than 32 counters")]:
            self.assertIn(cause, self.import_lines(lines, status=1))
            self.assertFalse((self.dir / "out.pz").exists())
        (self.dir / "raw.etl").write_bytes(bytes(range(256)))
        self.assertIn("xperf -i", self.perfzone("import", "raw.etl", status=1).stderr)


if __name__ == "__main__":
    harness.main()
