# SPDX-License-Identifier: MIT
"""Files recorded on Intel CPUs. The figures are those that perf and libipt give for them."""

import harness
import pt_case
import stand_in

PACKETS = {
    "hello-c": {"CYC": 4679, "MTC": 1568, "TNT": 2808, "TIP": 325, "TIP.PGE": 30, "TIP.PGD": 30,
                "FUP": 19},
    "hello-cxx": {"CYC": 6659, "MTC": 2264, "TNT": 3789, "TIP": 562, "TIP.PGE": 52, "TIP.PGD": 52,
                  "FUP": 41},
    "per-cpu": {"TNT": 69516, "TIP": 12039, "MTC": 2802, "PIP": 441, "PSB": 10},
    "per-cpu-piped": {"TNT": 69470, "TIP": 11878, "MTC": 3050, "PIP": 428, "PSB": 10},
    "ptwrite": {"PTW": 85859},
}
# The recording begins at _start.
HELLO = """
.incbin "text", 0, 0x6a0
.globl _start
_start: .incbin "text", 0x6a0
"""


class HardwareFiles(pt_case.Case):
    def summary(self, name):
        file = self.shared_data(f"intel-pt/{name}")
        return self.perfzone_json("pt", "packets", file, "--summary")

    def test_packet_counts(self):
        for name in [f"{name}.perf.data" for name in PACKETS] + ["hello-c.pt", "hello-cxx.pt"]:
            expected, counts = PACKETS[name.split(".")[0]], self.summary(name)["packets"]
            self.assertEqual({kind: counts[kind] for kind in expected}, expected, name)

    def test_cycles_count_only_while_tracing_is_on(self):
        summary = self.summary("hello-c.pt")
        self.assertEqual((summary["traced_cycles"], summary["all_cycles"]), (91867, 626370))
        self.assertEqual(self.summary("hello-cxx.perf.data")["traced_cycles"], 150093)

    def test_ptwrite_values_in_overlapping_samples_are_perfs(self):
        file = self.shared_data("intel-pt/ptwrite.perf.data")
        ours = [int(line.split()[-1], 16) for line in
                self.perfzone("pt", "insns", file).stdout.splitlines() if "[ptwrite]" in line]
        listing = self.perf_script(file, "--itrace=w", "-F", "hw:ip", "-F", "synth:synth")
        theirs = [int(line.split("payload:")[1].split()[0], 16) for line in listing.splitlines()
                  if "payload:" in line]
        self.assertEqual(len(ours), 85859)
        self.assert_same_addresses(ours, theirs)

    def test_with_no_code_the_thread_is_still_found_and_the_loss_stated(self):
        done = self.perfzone("pt", "insns", self.shared_data("intel-pt/per-cpu.perf.data"),
                             "--symfs", self.dir)
        self.assertIn("thread 3174 (echo)", done.stdout)
        self.assertIn("no code for the kernel", done.stderr)

    def test_instructions_are_counted_as_perf_counts_them(self):
        """hello_programs.py does this with the recordings' own programs, which we cannot ship."""
        file = self.shared_data("intel-pt/hello-c.perf.data")
        text, instructions = stand_in.make(self.perfzone("pt", "packets", file).stdout)
        (self.dir / "text").write_bytes(text)
        (self.dir / "hello.s").write_text(HELLO)
        self.run_command("gcc", "-nostdlib", "-static", "-Wl,--build-id=none",
                         f"-Wl,-Ttext={stand_in.TEXT_START:#x}", "hello.s", "-o", "hello")

        ours = self.addresses(file, "--symfs", self.dir)
        self.assertEqual(len(ours), instructions)
        self.assert_same_addresses(ours, self.perf_script(
            file, "--symfs", self.dir, "--itrace=i1ie", "-F", "ip").split())
        outermost = [call for call in self.calls(file, "--symfs", self.dir) if call["depth"] == 0]
        self.assertEqual([sum(call[counter] for call in outermost)
                          for counter in ("instructions", "cycles")], [instructions, 91867])


if __name__ == "__main__":
    harness.main()
