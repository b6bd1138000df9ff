# SPDX-License-Identifier: MIT
"""The Python package, as .ci/tiers/python has installed it for the interpreter PZ_PYTHON."""

import json
import os
import textwrap

import harness
import pages
from test_python import PythonFrames  # noqa: F401 (they run with this interpreter too)

PYTHON = os.environ["PZ_PYTHON"]
PATH = f"{harness.PERFZONE.parent}:{os.environ['PATH']}"
EXAMPLE = harness.SOURCE / "examples/word_service.py"
MS = 1_000_000


class Case(harness.Case):
    def python(self, text, *words, env=None, status=0):
        (self.dir / "app.py").write_text(textwrap.dedent(text))
        return self.run_command(*(words or [PYTHON]), "app.py", status=status,
                                env={"PATH": PATH, **(env or {})})

    def record(self, text, *options):
        self.trace = "t.pz"
        done = self.python(text, harness.PERFZONE, "record", "-q", "--wait-all", "-o", "t.pz",
                           "--", PYTHON, *options)
        self.assertEqual(done.stderr, "")

    def stream(self, text, *options):
        self.trace = "t.pzs"
        done = self.python(text, PYTHON, *options, env={"PERFZONE_OUTPUT": "t.pzs"})
        self.assertEqual(done.stderr, "")

    def rows(self, query):
        return [tuple(row) for row in self.perfzone_json("sql", self.trace, query)["rows"]]

    def tree(self, where="1"):
        """Each zone's name, its parent's, and how many such there are. All must be complete."""
        self.assertEqual(self.rows("select name from zones where not complete"), [])
        return {(name, parent): count for name, parent, count in self.rows(
            "select z.name, p.name, count(*) from zones z join sites s on s.id = z.site_id "
            f"left join zones p on p.id = z.parent_id where {where} group by 1, 2")}

    def arguments(self, zone):
        return dict(self.rows("select a.name, a.value from args a join zones z on z.id = a.zone_id "
                              f"where z.name = '{zone}'"))


class Zones(Case):
    def test_values_keep_their_types(self):
        self.record("""
            import perfzone
            class Bad:
                def __str__(self): raise ValueError
            class Index:
                def __index__(self): return 9
            with perfzone.zone("request", id=-1, share=0.5, url="/é", flag=True, name=None,
                               large=2**64 - 1, huge=2**70, bad=Bad(), index=Index(),
                               file="\\udc80") as z:
                with perfzone.zone("inner"):
                    z.set(status=200)
                    perfzone.values(rows=3)
            for value in 1, "one", 1.5:
                with perfzone.zone("varied", **{"v": value}):
                    pass
            """)
        self.assertEqual(self.arguments("request"), {
            "id": -1, "share": 0.5, "url": "/é", "flag": 1, "name": "None", "large": str(2**64 - 1),
            "huge": str(2**70), "bad": "Bad", "index": 9, "file": "\\udc80", "status": 200})
        self.assertEqual(self.arguments("inner"), {"rows": 3})
        self.assertCountEqual(self.rows("select value from args where name = 'v'"),
                              [(1,), ("one",), (1.5,)])
        self.assertEqual(self.rows("select distinct function, file, line from sites "
                                   "where name = 'inner'"),
                         [("<module>", str(self.dir / "app.py"), 10)])

    def test_decorators_keep_the_function(self):
        self.stream("""
            import inspect, pickle, perfzone
            class Parser:
                @perfzone.zone
                def parse(self, depth: int):
                    "Parses."
                    return depth and self.parse(depth - 1)
                @perfzone.zone
                @staticmethod
                def make(): return 1
            @perfzone.zone("named", kind="x")
            def fail(): raise KeyError("secret")
            assert Parser().parse(2) == 0 and Parser().make() == 1
            assert Parser.parse.__doc__ == "Parses." and pickle.loads(pickle.dumps(fail)) is fail
            assert list(inspect.signature(Parser().parse).parameters) == ["depth"]
            try:
                fail()
            except KeyError:
                pass
            """)
        self.assertEqual(self.tree(), {("Parser.parse", None): 1, ("Parser.make", None): 1,
                                       ("Parser.parse", "Parser.parse"): 2, ("named", None): 1})
        self.assertEqual(self.arguments("named"), {"kind": "x", "exception": "KeyError"})

    def test_misuse_is_refused_also_with_no_recording(self):
        self.python("""
            import perfzone, unittest
            raises = unittest.TestCase().assertRaises
            raises(TypeError, perfzone.zone)
            raises(TypeError, perfzone.zone, 5)
            raises(TypeError, perfzone.zone, "a", **{f"k{i}": i for i in range(17)})
            raises(TypeError, perfzone.plot, "a", "b")
            raises(TypeError, perfzone.message, b"a")
            raises(TypeError, perfzone.flow_in, "a")
            raises(perfzone.Error, perfzone.start, "absent/t.pzs")
            raises(perfzone.Error, perfzone.Counters, "no-such-event")
            with perfzone.zone("a") as z:
                raises(RuntimeError, z.__enter__)
            assert not perfzone.is_recording() and not perfzone.flush()
            """)
        self.assertEqual(os.listdir(self.dir), ["app.py"])

    def test_nothing_leaks(self):
        self.stream("""
            import asyncio, gc, perfzone, sys
            @perfzone.zone
            def numbers(): yield 1
            async def task(): await asyncio.sleep(0)
            async def work():
                for i in range(3000):
                    with perfzone.zone("z", a=i, b=[i], c=f"\\udc80{i}") as z:
                        z.set(d=2**64 - i)
                        perfzone.message(f"m{i}", e=i)
                        list(numbers())
                        await asyncio.create_task(task())
                gc.collect()
                return sys.getallocatedblocks()
            first = asyncio.run(work())
            assert asyncio.run(work()) - first < 300
            """)

    def test_marks_flows_threads_and_counters(self):
        self.trace = "own.pzs"
        self.python("""
            import mmap, perfzone, threading
            perfzone.start("own.pzs", app="shop")
            def work():
                with perfzone.zone("taken"):
                    perfzone.flow_in(7)
            def renamed():
                with perfzone.zone("renamed"):
                    threading.current_thread().name = "second"
            with perfzone.zone("given"):
                perfzone.flow_out(7)
            for target in work, renamed:
                thread = threading.Thread(target=target, name="a name of over 15 bytes")
                thread.start()
                thread.join()
            for number in range(3):
                perfzone.frame()
                perfzone.plot("queue", number)
            perfzone.frame_budget("audio", 10**9)
            perfzone.frame_begin("audio")
            perfzone.frame_end("audio")
            perfzone.message("100%s done", code=4)
            perfzone.pause()
            with perfzone.zone("paused"):
                perfzone.resume()
            memory = mmap.mmap(-1, 100 * mmap.PAGESIZE)
            with perfzone.Counters("page-faults").region() as region:
                memory[::mmap.PAGESIZE] = bytes(100)
            assert 100 <= region.values["page-faults"] < 130 and region.elapsed_ns > 0
            perfzone.stop()
            """)
        self.assertEqual(dict(self.rows("select z.name, t.name from zones z join threads t "
                                        "on t.id = z.thread_id")),
                         {"given": "MainThread", "taken": "a name of over 15 bytes",
                          "renamed": "second"})
        self.assertEqual(self.rows("select a.name, b.name from flows join zones a on a.id = "
                                   "from_zone_id join zones b on b.id = to_zone_id"),
                         [("given", "taken")])
        self.assertEqual(self.rows("select sum(value) from plots where name = 'queue'"), [(3,)])
        self.assertEqual(self.rows("select name from frames where complete order by 1"),
                         [("audio",), ("frame",), ("frame",)])
        self.assertEqual(self.rows("select text from messages"), [("100%s done code=4",)])
        self.assertEqual(self.rows("select name from processes"), [("shop",)])

    def test_a_snapshot_has_the_recent_past(self):
        self.trace = "past.pzs"
        self.python("""
            import perfzone
            perfzone.start("ring")
            with perfzone.zone("before"):
                pass
            perfzone.snapshot("past.pzs")
            """)
        self.assertEqual(self.tree(), {("before", None): 1})

    def test_marked_c_code_nests_in_python_zones(self):
        (self.dir / "native.c").write_text(
            '#include <perfzone/perfzone.h>\nvoid work(void) { PZ_ZONE("native"); }\n')
        library = harness.BUILD / "lib"
        self.run_command("cc", "-shared", "-fPIC", f"-I{harness.SOURCE}/include", "native.c",
                         f"-L{library}", f"-Wl,-rpath,{library}", "-lperfzone", "-o", "native.so")
        load = "import ctypes; native = ctypes.CDLL('./native.so')\n"
        for start in load + "import perfzone\n", "import perfzone\n" + load:
            self.record(start + "with perfzone.zone('python'): native.work()")
            self.assertEqual(self.tree(), {("python", None): 1, ("native", "python"): 1})


TASKS = """
    import asyncio, inspect, perfzone
    @perfzone.zone
    async def fetch(seconds):
        await asyncio.sleep(seconds)
        return (1, 2)
    async def serve(number):
        with perfzone.zone("request", id=number):
            assert await fetch(0.03 - number * 0.005) == (1, 2)
        return (3, 4)
    async def hang():
        with perfzone.zone("cancelled"):
            await asyncio.sleep(100)
    async def main():
        %s
        hung = asyncio.create_task(hang())
        assert inspect.iscoroutine(hung.get_coro()) and "hang" in repr(hung)
        with perfzone.zone("all"):
            assert await asyncio.gather(*map(serve, range(3))) == [(3, 4)] * 3
        hung.cancel()
        await asyncio.wait([hung])
    %s(main())
    """


class Suspension(Case):
    def check_tasks(self):
        self.assertEqual(self.tree(), {("all", None): 1, ("request", None): 3,
                                       ("fetch", "request"): 3, ("cancelled", None): 1})
        for duration, suspended in self.rows(
                "select duration_ns, suspended_ns from zones where name = 'request'"):
            self.assertTrue(10 * MS < suspended < duration, (suspended, duration))
        self.assertEqual(self.arguments("cancelled"), {"exception": "CancelledError"})

    def test_each_task_has_its_own_zones(self):
        self.record(TASKS % ("", "asyncio.run"))
        self.check_tasks()

    def test_eager_tasks(self):
        self.stream(TASKS % ("asyncio.get_running_loop().set_task_factory("
                             "getattr(asyncio, 'eager_task_factory', None))", "asyncio.run"))
        self.check_tasks()

    def test_uvloop(self):
        self.record(TASKS % ("", "import uvloop; uvloop.new_event_loop().run_until_complete"))
        self.check_tasks()

    def test_generators(self):
        self.record("""
            import asyncio, contextlib, inspect, perfzone, time
            @perfzone.zone
            def numbers():
                with perfzone.zone("inside"):
                    try:
                        assert (yield 1) is None
                    except KeyError:
                        yield "caught"
                    yield 2
                return 3
            @perfzone.zone
            async def lines():
                try:
                    yield (yield "first")
                except KeyError:
                    await asyncio.sleep(0)
                    yield "caught"
            @contextlib.contextmanager
            def timed():
                with perfzone.zone("managed"):
                    yield
            assert inspect.isgeneratorfunction(numbers) and inspect.isasyncgenfunction(lines)
            with timed():
                for pair in zip(numbers(), numbers()):
                    with perfzone.zone("consumer"):
                        time.sleep(0.01)
            one = numbers()
            assert (next(one), one.throw(KeyError()), next(one)) == (1, "caught", 2)
            try:
                next(one)
            except StopIteration as stop:
                assert stop.value == 3
            async def main():
                some = lines()
                assert [await anext(some), await some.asend(5), await some.athrow(KeyError())] == [
                    "first", 5, "caught"]
                await some.aclose()
                assert [line async for line in lines()] == ["first", None]
            asyncio.run(main())
            """)
        self.assertEqual(self.tree(), {("numbers", None): 3, ("inside", "numbers"): 3,
                                       ("managed", None): 1, ("consumer", "managed"): 2,
                                       ("lines", None): 2})
        self.assertEqual(self.rows("select count(*) >= 2 from zones where name = 'numbers' and "
                                   "suspended_ns > 20e6"), [(1,)])
        self.assertEqual(self.rows("select * from args"), [])


class Processes(Case):
    def test_children_lose_nothing(self):
        text = """
            import multiprocessing, os, perfzone
            @perfzone.zone
            def square(number): return number * number
            if __name__ == "__main__":
                with perfzone.zone("parent"):
                    if os.fork() == 0:
                        square(0)
                        os._exit(0)
                    os.wait()
                for method in "fork", "spawn", "forkserver":
                    context = multiprocessing.get_context(method)
                    child = context.Process(target=square, args=(1,))
                    child.start()
                    child.join()
                    with context.Pool(2) as pool:
                        assert pool.map(square, range(4)) == [0, 1, 4, 9]
            """
        for how in self.record, self.stream:
            how(text)
            self.assertEqual(self.tree(), {("parent", None): 1, ("square", None): 16})


class EveryFunction(Case):
    OWN = "s.file like '%app.py'"

    def test_calls_threads_and_workers(self):
        self.record("""
            import contextlib, multiprocessing, perfzone, sys, threading
            def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
            def fail(): raise ValueError
            def numbers(): yield 1
            def in_thread(): fib(1)
            def in_worker(): pass
            @perfzone.zone
            def marked(): pass
            @contextlib.contextmanager
            def timed():
                with perfzone.zone("managed"):
                    yield
            def main():
                fib(10)
                sys.setprofile(sys.getprofile())
                with contextlib.suppress(ValueError):
                    fail()
                list(numbers())
                with timed():
                    marked()
                threading.Thread(target=in_thread).start()
                worker = multiprocessing.get_context("spawn").Process(target=in_worker)
                worker.start()
                worker.join()
            if __name__ == "__main__":
                main()
            """, "-m", "perfzone")
        tree = self.tree(self.OWN + " and z.name != '<module>'")
        self.assertEqual(tree, {
            ("main", "<module>"): 1, ("fib", "main"): 1, ("fib", "fib"): 176, ("fail", "main"): 1,
            ("numbers", "main"): 2, ("managed", "main"): 1, ("marked", "managed"): 1,
            ("in_thread", "Thread.run"): 1, ("fib", "in_thread"): 1,
            ("in_worker", "BaseProcess.run"): 1})

    def test_a_coroutine_is_one_zone(self):
        self.stream(TASKS % ("", "asyncio.run"), "-m", "perfzone")
        self.assertEqual(self.tree(self.OWN + " and z.name != '<module>'"), {
            ("main", None): 1, ("all", "main"): 1, ("serve", None): 3, ("request", "serve"): 3,
            ("fetch", "request"): 3, ("hang", None): 1, ("cancelled", "hang"): 1})

    def test_it_runs_a_script_as_python_does(self):
        (self.dir / "tool").mkdir()
        (self.dir / "tool/beside.py").write_text("def helper(): pass")
        (self.dir / "tool/run.py").write_bytes(
            b"\xef\xbb\xbfimport sys, beside\r\nbeside.helper()\r\nprint(sys.argv)\r\nexit(3)")
        done = self.run_command(PYTHON, "-m", "perfzone", "tool/run.py", "-o", "--", "-m", status=3)
        self.assertEqual(done.stdout, "['tool/run.py', '-o', '--', '-m']\n")
        self.assertEqual(self.zones("perfzone.pzs")["helper"]["count"], 1)
        self.run_command(PYTHON, "-m", "perfzone", "-o", "m.pzs", "-m", "calendar", "2020")
        self.assertIn("Calendar.yeardays2calendar", self.zones("m.pzs"))
        self.assertIn("no such file",
                      self.run_command(PYTHON, "-m", "perfzone", "absent.py", status=2).stderr)


class Causes(Case):
    def check_example(self, trace):
        findings = {(finding["kind"], finding["name"]): finding["summary"]
                    for finding in self.perfzone_json("why", trace, "--over", "20ms")["findings"]}
        self.assertIn("word_service.py:", findings["function", "rebuild_index"])
        self.assertIn(("function", "garbage collection"), findings)
        self.assertRegex(findings["chain", "sort_words"], "GIL.* by handle .*thread housekeeper")

    def test_under_record(self):
        self.perfzone("record", "-o", "t.pz", "--", PYTHON, EXAMPLE)
        self.check_example("t.pz")

    def test_many_short_waits_for_the_gil(self):
        self.stream("""
            import perfzone, threading, time
            def spin():
                for _ in range(8_000_000): pass
            @perfzone.zone
            def poll(times):
                for _ in range(times): time.sleep(0.0001)
            for number in range(90):
                thread = threading.Thread(target=spin if number % 30 == 9 else None, name="busy")
                thread.start()
                poll(20)
                thread.join()
            """)
        self.assertRegex(self.perfzone("why", self.trace, "--over", "50ms").stdout,
                         "GIL.* by poll .*thread busy, which was running spin")

    def test_streaming_to_a_file(self):
        self.run_command(PYTHON, EXAMPLE, env={"PERFZONE_OUTPUT": "t.pzs"})
        self.check_example("t.pzs")


class Queries(Case):
    def test_pandas_takes_the_rows(self):
        self.record("""
            import perfzone
            for value in "12", 2**60 + 1, float("inf"):
                with perfzone.zone("7", v=value):
                    pass
            """)
        done = self.python("""
            import json, pandas, perfzone, pickle, unittest
            trace = perfzone.open("t.pz")
            rows = trace.sql("-- a comment\\nselect z.id as zone, z.name, start_ns, value, "
                             "1 as count from zones z join args on zone_id = z.id order by 3")
            assert [row.value for row in rows] == ["12", 2**60 + 1, float("inf")]
            assert rows[0]["name"] == rows[0][1] == "7" and rows[0].count == 1
            assert pickle.loads(pickle.dumps(rows))[0].name == "7"
            with unittest.TestCase().assertRaisesRegex(perfzone.Error, "no such table"):
                trace.sql("select * from absent")
            frame = pandas.DataFrame(rows)
            print(json.dumps({name: kind.kind for name, kind in frame.dtypes.items()}))
            """)
        self.assertEqual(json.loads(done.stdout),
                         {"zone": "i", "name": "O", "start_ns": "i", "value": "O", "count": "i"})

    def test_the_manuals_samples_run(self):
        blocks = [block for block in pages.Page(harness.SOURCE / "docs/python.md").blocks
                  if block.language == "python"]
        self.assertTrue(blocks)
        self.record(blocks[0].text)
        os.rename(self.dir / "t.pz", self.dir / "app.pz")
        for block in blocks[1:]:
            with self.subTest(block.place):
                self.python(block.text)


if __name__ == "__main__":
    harness.main()
