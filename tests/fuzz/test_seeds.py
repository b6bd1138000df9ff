# SPDX-License-Identifier: MIT
"""Each fuzzer survives its own seeds, whole and cut short. scripts/fuzz does the searching."""

import harness


class Seeds(harness.Case):
    def test_every_fuzzer_replays_its_seeds(self):
        sources = sorted((harness.SOURCE / "fuzz").glob("fuzz_*.c"))
        self.assertTrue(sources)
        for source in sources:
            with self.subTest(source.stem):
                corpus = self.dir / source.stem
                corpus.mkdir()
                self.run_command(source.with_suffix(".seed"), corpus)
                for seed in list(corpus.iterdir()):
                    whole = seed.read_bytes()
                    seed.with_name(seed.name + "-cut").write_bytes(whole[:len(whole) * 2 // 3])
                inputs = list(corpus.iterdir())
                self.assertTrue(inputs)
                self.assertIn(f"{len(inputs)} inputs",
                              self.run_command(harness.program(source.stem), *inputs).stdout)


if __name__ == "__main__":
    harness.main()
