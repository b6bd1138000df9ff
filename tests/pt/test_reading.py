# SPDX-License-Identifier: MIT
"""Every form of perf.data gives the same instructions, and the right code is found for them."""

import random
import re
import shutil

import harness
import perf_data
from pt_case import MAZE, MAZE_BASE, Case, encode, maze_recording, outline

ROUND_INSTRUCTIONS = 14


def rounds(count, first_tsc=1000):
    """Each has a PSB, and one call of outer and of work."""
    return [encode(f"psb @_start {first_tsc + 100 * n} 10; tnt TN; tip @outer_back; "
                   "tip @start_again") for n in range(count)]


def whole(count):
    return b"".join(rounds(count)) + encode("psb @_start 90000 10; fup @_start; pgd 0")


class Forms(Case):
    def setUp(self):
        super().setUp()
        self.made = maze_recording()
        self.made.packets(whole(6))
        self.expected = self.addresses(self.save(self.made.as_file()))

    def test_the_plain_file_is_what_perf_reads(self):
        self.assertEqual(len(self.assert_perf_agrees("perf.data")), 6 * ROUND_INSTRUCTIONS)

    def test_pipe_directory_and_compressed_forms(self):
        (self.dir / "folder").mkdir()
        for name, data in (("piped", self.made.as_pipe()), ("packed", self.made.as_file(True)),
                           ("folder/data", self.made.as_file())):
            self.save(data, name)
            self.assertEqual(self.addresses(name.split("/")[0]), self.expected, name)
        self.assertEqual(len(self.calls("folder")), 13)

    def test_standard_input(self):
        self.save(self.made.as_pipe(True), "piped")
        done = self.run_command("sh", "-c", 'cat piped | "$0" pt insns - --addresses',
                                harness.PERFZONE)
        self.assertEqual(done.stdout.split(), self.expected)

    def test_pieces_may_end_in_mid_packet(self):
        made, data, chance = maze_recording(), whole(6), random.Random(1)
        while data:
            size = chance.randint(1, 20)
            made.packets(data[:size])
            data = data[size:]
        self.assertEqual(self.addresses(self.save(made.as_file())), self.expected)

    def test_what_snapshots_and_samples_repeat_counts_once(self):
        data, size = whole(6), len(rounds(1)[0])
        for options in ({"snapshot": True}, {"samples": True}):
            made = maze_recording(**options)
            made.packets(data[:3 * size - 2])
            made.packets(data[size + 5:5 * size - 1])
            made.packets(data[3 * size + 9:])
            for compressed in (False, True):
                self.assertEqual(self.addresses(self.save(made.as_file(compressed))), self.expected)

    def test_raw_packets_need_an_image_and_for_time_a_clock(self):
        self.save(whole(6), "raw.pt")
        self.assertEqual(self.addresses("raw.pt", "--image", f"{MAZE}@0x400000"), self.expected)
        self.assertIsNone(self.calls("raw.pt", "--image", MAZE)[1]["duration_ns"])
        self.assertIsNotNone(
            self.calls("raw.pt", "--image", MAZE, "--clock", "nominal=10")[1]["duration_ns"])
        self.assertIn("--image", self.perfzone("import", "raw.pt").stderr)
        self.assertIn("nominal=37",
                      self.perfzone("import", "raw.pt", "--clock", "x", status=1).stderr)


class Damage(Case):
    def test_damage_is_skipped_to_the_next_psb_and_reported(self):
        parts = rounds(5)
        parts[2] = parts[2][:-7] + b"\x02\xff" * 10
        made = maze_recording()
        made.packets(b"".join(parts))
        calls = self.calls(self.save(made.as_file()))
        self.assertEqual(sum(call["name"] == "work" and call["complete"] for call in calls), 4)
        self.assertIn("damaged or cut short; 20 bytes were skipped", self.notices)

    def test_a_full_buffer_ends_the_open_calls(self):
        made, first = maze_recording(), encode("psb @outer 1000 10; tnt TT")
        made.truncated(len(first))
        made.packets(first + encode("tnt N; tip @outer_back") + rounds(1, 5000)[0])
        self.assertEqual(outline(self.calls(self.save(made.as_file())))[:2],
                         ["outer? (began unseen, trace lost)", ".work? (trace lost)"])
        self.assertIn("the trace buffer was full", self.notices)

    def test_a_file_cut_anywhere_gives_a_start_of_the_same_instructions(self):
        made = maze_recording()
        made.packets(whole(6))
        data = made.as_file()
        expected = self.addresses(self.save(data))
        for size in range(20, len(data) - 16, 61):
            done = self.perfzone("pt", "insns", self.save(data[:size]), "--addresses", status=None)
            found = done.stdout.split()
            self.assertEqual(found, expected[:len(found)])
            self.assertIn(done.returncode, (0, 1))
            self.assertRegex(done.stderr, "cut short|holds no Intel PT")
        self.assertGreater(len(found), 4 * ROUND_INSTRUCTIONS)

    def test_other_files_are_refused_by_name(self):
        self.save(b"hello\n", "notes.txt")
        (self.dir / "trace.pz").mkdir()
        for name, words in (("notes.txt", "neither a perf.data"), ("absent", "No such file"),
                            ("trace.pz", "name the perf.data")):
            self.assertRegex(self.perfzone("pt", "packets", name, status=1).stderr,
                             f"{name}.*{words}")


class FindingCode(Case):
    def setUp(self):
        super().setUp()
        notes = self.run_command("readelf", "-n", MAZE).stdout
        self.build_id = re.search(r"Build ID: (\w+)", notes)[1]

    def recorded_at(self, path, build_id):
        made = perf_data.Recording()
        made.map(7, MAZE_BASE, 0x2000, path)
        made.packets(whole(1))
        return self.save(made.as_file(build_ids={path: bytes.fromhex(build_id)}))

    def test_under_symfs_and_in_perfs_cache(self):
        file = self.recorded_at("/gone/maze", self.build_id)
        self.assertIn("no code for /gone/maze: not found",
                      self.perfzone("pt", "insns", file).stderr)
        for copy, words in (("root/gone/maze", ["--symfs", "root"]),
                            (f"cache/.build-id/{self.build_id[:2]}/{self.build_id[2:]}/elf", [])):
            (self.dir / copy).parent.mkdir(parents=True)
            shutil.copy(MAZE, self.dir / copy)
            self.assertEqual(len(self.addresses(file, *words)), ROUND_INSTRUCTIONS)

    def test_another_build_is_never_used(self):
        shutil.copy(MAZE, self.dir / "maze")
        done = self.perfzone("pt", "insns", self.recorded_at(str(self.dir / "maze"), "ab" * 20),
                             "--addresses")
        self.assertEqual(done.stdout, "")
        self.assertIn("another build", done.stderr)

    def test_the_kernel_comes_from_kcore_and_kallsyms(self):
        folder = self.dir / "kernel" / "kcore_dir"
        folder.mkdir(parents=True)
        self.run_command("strip", "-o", folder / "kcore", MAZE)
        (folder / "kallsyms").write_text(self.run_command("nm", "-g", MAZE).stdout)
        made = perf_data.Recording()
        made.packets(whole(1))
        self.save(made.as_file(), "kernel/data")
        self.assertEqual(outline(self.calls("kernel"))[1:], [".outer", "..work"])

    def test_a_forked_child_has_its_parents_code_until_it_runs_exec(self):
        made = maze_recording()
        made.fork(9, 7)
        made.name(9, "other", time=5000, by_exec=True)
        made.packets(encode("psb 0 1000 10; pge @asks; pgd 0; tsc 6000; pge @asks; pgd 0"), tid=9)
        done = self.perfzone("pt", "insns", self.save(made.as_file()), "--addresses")
        self.assertEqual(len(done.stdout.split()), 2)
        self.assertIn("the code is missing", done.stderr)


if __name__ == "__main__":
    harness.main()
