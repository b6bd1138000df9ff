# SPDX-License-Identifier: MIT
"""Python's functions in the stacks of a program that has never heard of perfzone."""

import json
import os
import sys
import textwrap
from collections import Counter

import harness

PYTHON = os.environ.get("PZ_PYTHON", sys.executable)

# Each part is far shorter than the time between a tick and the look that follows it.
TAKING_TURNS = """\
import json, os, time, zlib
DATA = os.urandom(4000)
def pack():
    for _ in range(3):
        zlib.compress(DATA)
class Größe:
    def 計算(self):
        total = 0
        for number in range(12000):
            total += number
        return total
def run(parts):
    spent = {part.__qualname__: 0 for part in parts}
    while sum(spent.values()) < 0.6:
        for part in parts:
            start = time.thread_time()
            part()
            spent[part.__qualname__] += time.thread_time() - start
    return spent
print(json.dumps(run([pack, Größe().計算])))
"""


class PythonFrames(harness.Case):
    def record(self, text, *options):
        version = self.run_command(PYTHON, "-c", "import sys; print(sys.version_info[1])").stdout
        if not 11 <= int(version) <= 14:
            self.lack(f"{PYTHON} is not Python 3.11 to 3.14")
        (self.dir / "app.py").write_text(textwrap.dedent(text), encoding="utf-8")
        return self.perfzone("record", "-o", "t.pz", *options, "--", PYTHON, "-S", "app.py").stdout

    def rows(self, query):
        return self.perfzone_json("sql", "t.pz", query)["rows"]

    def stacks(self, query):
        """For each row, the frames of its stack, innermost first, and then its other columns."""
        frames = {}
        for stack, *frame in self.rows("select id, function, line, module from stacks "
                                       "order by id, level"):
            frames.setdefault(stack, []).append(tuple(frame))
        return [(frames[stack], *rest) for stack, *rest in self.rows(query) if stack in frames]

    def samples(self):
        return [stack for stack, in self.stacks("select stack_id from samples")]

    def test_shares_lines_and_native_callees(self):
        spent = json.loads(self.record(TAKING_TURNS, "--sample", 499))
        counts, in_zlib = Counter(), Counter()
        for stack in self.samples():
            calls = [(name, line) for name, line, module in stack if module == "[python]"]
            if not calls or calls[0][0] not in spent:
                continue
            name, line = calls[0]
            counts[name] += 1
            in_zlib[name] += any("libz" in module for _, _, module in stack)
            self.assertIn(line, range(3, 6) if name == "pack" else range(7, 12))
            self.assertEqual([name for name, _ in calls[1:]], ["run", "<module>"])
            self.assertEqual(calls[2][1], 20)
        self.assertGreater(counts.total(), 100)
        self.assertAlmostEqual(counts["pack"] / counts.total(), spent["pack"] / sum(spent.values()),
                               delta=0.25)
        self.assertGreater(in_zlib["pack"], counts["pack"] / 2)
        self.assertLess(in_zlib["Größe.計算"], counts["Größe.計算"] / 10)

    def test_native_frames_lie_between_python_ones(self):
        self.record("""
            import ctypes, os, time
            def compare(a, b):
                while time.thread_time() < 0.2:
                    sum(range(10000))
                return 0
            def sort():
                callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
                ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, callback)
            if os.fork():
                os.wait()
            else:
                sort()
            """)
        orders = Counter(
            tuple(dict.fromkeys("qsort" if "qsort" in name else name for name, _, module in stack
                                if module == "[python]" or "qsort" in name))
            for stack in self.samples() if any(name == "compare" for name, _, _ in stack))
        self.assertEqual(orders.most_common(1)[0][0], ("compare", "qsort", "sort", "<module>"))
        self.assertLessEqual(set(orders), {("compare", "qsort", "sort", "<module>"),
                                           ("compare", "sort", "<module>")})

    def test_a_collection_of_garbage_is_a_frame(self):
        self.record("""
            import gc, time
            gc.disable()
            kept = [[] for _ in range(300000)]
            def tidy():
                until = time.thread_time() + 0.3
                while time.thread_time() < until:
                    gc.collect()
            tidy()
            """)
        callers = Counter(stack[1][0] for stack in self.samples()
                          if stack[0][0] == "garbage collection")
        self.assertGreater(callers["tidy"], 10)
        self.assertLess(callers.total() - callers["tidy"], 3)  # Python's start may have one

    def test_a_wait_for_the_gil_has_its_holder_and_its_line(self):
        self.record("""\
            import threading, time
            def hold():
                open(f"/proc/self/task/{threading.get_native_id()}/comm", "w").write("holder")
                while time.thread_time() < 0.3:
                    sum(range(2_000_000))
            def poll(thread):
                while thread.is_alive():
                    time.sleep(0.001)
            thread = threading.Thread(target=hold)
            thread.start()
            poll(thread)
            """)
        waits = Counter(
            (next((name, line) for name, line, module in stack if module == "[python]"), waker)
            for stack, waker in self.stacks(
                "select stack_id, t.name from waits join threads t on t.id = waker_thread_id "
                "where object = 'GIL'"))
        self.assertEqual(waits.most_common(1)[0][0], (("poll", 8), "holder"))


if __name__ == "__main__":
    harness.main()
