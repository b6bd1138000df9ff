# SPDX-License-Identifier: MIT
"""`record --pid`: what it records, and that the process is left as it was."""

import contextlib
import os
import random
import re
import signal
import subprocess
import time
from pathlib import Path

import harness
import patching

SERVICE = harness.program("patch_service")
MARKED = harness.program("patch_marked")


def outline(pid):
    """What must be the same after `record` has gone."""
    lines = [line for line in Path(f"/proc/{pid}/status").read_text().splitlines()
             if line.startswith(("Threads", "SigBlk", "TracerPid"))]
    return lines, sorted(os.listdir(f"/proc/{pid}/fd")), "memfd" in maps(pid)


def status(pid, name, base=10):
    return int(re.findall(rf"^{name}:\t(\w+)", Path(f"/proc/{pid}/status").read_text(), re.M)[0],
               base)


def is_traced(pid):
    with contextlib.suppress(OSError):
        return any(status(tid, "TracerPid") for tid in os.listdir(f"/proc/{pid}/task"))


def borrower(pid):
    """The helper, while it has the main thread make a call, with its signals blocked."""
    return status(pid, "SigBlk", 16) and status(pid, "TracerPid")


def maps(pid):
    return Path(f"/proc/{pid}/maps").read_text()


class Attach(patching.Case):
    def attach(self, process, *options, perfzone=harness.PERFZONE, **more):
        return self.start_command(perfzone, "record", "--pid", process.pid, *options,
                                  stderr=subprocess.PIPE, **more)

    def await_patches(self, process):
        """Changed code is seen during the stop too, but no answer comes until that is over."""
        self.wait_until(lambda: patching.changed_code(process.pid), "it is patched")

    def leave(self, record):
        record.send_signal(signal.SIGINT)
        said = record.communicate()[1]
        self.assertEqual(record.returncode, 0, said)
        return said

    def settled(self, process, threads):
        descriptors = 3 + (threads + 1) // 2
        self.wait_until(lambda: len(os.listdir(f"/proc/{process.pid}/fd")) >= descriptors,
                        "its threads have started")
        return outline(process.pid)

    def test_an_ordinary_user_records_calls_twice_and_leaves_no_trace(self):
        user, programs = self.ordinary_user("patch_service")
        service = self.serve(programs / "patch_service", 6, 0, **user)
        before = self.settled(service, 6)
        for request in "first", "second":
            record = self.attach(service, "-f", "handle", "-f", "shape_*",
                                 perfzone=programs / "perfzone", **user)
            self.await_patches(service)
            for _ in range(20):
                self.assertEqual(self.ask(service, request), str(len(request)))
            self.leave(record)
            self.assertEqual(self.rows("SELECT count(*) FROM zones WHERE name = 'handle' AND "
                                       f"text = 'request={request} return={len(request)}'"),
                             [(20,)])
            self.assertEqual(set(self.counts("complete").values()), {20})
            self.assertEqual(patching.changed_code(service.pid), [])
            self.wait_until(lambda: outline(service.pid) == before, "it is as it was")

    def test_samples_and_waits_need_nothing_in_the_process(self):
        service = self.serve(SERVICE, 2, -1)
        self.perfzone("record", "--pid", service.pid, "--for", "400ms", "--sample", 1000)
        self.assertIn(("compute",),
                      self.rows("SELECT function FROM stacks JOIN samples ON stacks.id = stack_id"))
        self.assertLessEqual({("epoll_wait",), ("clock_nanosleep",)},
                             set(self.rows("SELECT call FROM waits")))
        self.assertNotIn("perfzone-agent", maps(service.pid))
        self.assertIsNone(service.poll())

    def test_a_thread_that_only_computes_is_not_disturbed(self):
        service = self.serve(SERVICE, 0, -1)
        self.perfzone("record", "--pid", service.pid, "--for", "300ms", "-f", "check_shapes")
        self.assertIn("check_shapes", self.counts("complete"))
        self.assertIsNone(service.poll())

    def test_record_may_be_killed_at_any_moment(self):
        service = self.serve(SERVICE, 4, 2)
        before = self.settled(service, 4)
        moments = random.Random(1)
        for turn in range(12):
            record = self.attach(service, "-f", "shape_*", "-o", f"{turn}.pz", "--overflow", "drop")
            if turn % 4 == 3:
                self.await_patches(service)
            else:
                while (record.poll() is None and not is_traced(service.pid)
                       and outline(service.pid) == before):
                    pass
            time.sleep(moments.choice([0, 0, 0.001, 0.01]))
            record.kill()
            record.wait()
            self.assertEqual(self.ask(service, "abc"), "3")
        self.wait_until(lambda: outline(service.pid) == before, "it is as it was")
        self.perfzone("record", "--pid", service.pid, "--for", "50ms", "-f", "shape_*")
        self.assertEqual(self.ask(service, "abc"), "3")
        self.assertEqual(patching.changed_code(service.pid), [])

    def test_a_borrowed_thread_finds_its_way_back_if_the_helper_is_killed_too(self):
        service = self.serve(SERVICE, 0, -1)
        self.perfzone("record", "--pid", service.pid, "--for", "1ms", "-f", "add_one",
                      "--no-sample")
        for turn in range(3):
            record = self.attach(service, "-f", "add_one", "--for", "1ms", "-o", f"{turn}.pz",
                                 "--no-sample")
            while record.poll() is None:
                if (helper := borrower(service.pid)):
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(helper, signal.SIGKILL)
                    record.kill()
        self.perfzone("record", "--pid", service.pid, "--for", "300ms", "-f", "add_one")
        self.assertIn("add_one", self.counts("complete"))
        self.assertEqual(status(service.pid, "SigBlk", 16), 0)

    def test_later_libraries_fork_children_and_the_end_of_the_process(self):
        service = self.serve(SERVICE)
        record = self.attach(service, "-f", "handle", "-f", "patch_*:plugin_work", "-f",
                             "plugin_work")
        self.await_patches(service)
        self.ask(service, f"load {harness.program('libpatch_plugin.so')}")
        self.assertEqual(self.ask(service, "fork"), "4")
        second = self.perfzone("record", "--pid", service.pid, "-f", "handle", "-o", "2.pz",
                               status=125)
        self.assertIn("another `perfzone record` is attached", second.stderr)
        service.stdin.close()
        self.assertEqual((service.wait(), record.wait()), (0, 0))
        self.assertEqual(self.counts(), {"handle": 2, "plugin_work": 1})

    def test_an_idle_libperfzone_records_and_is_idle_again(self):
        marked = self.serve(MARKED)
        for _ in range(2):
            record = self.attach(marked)
            self.wait_until(lambda: self.ask(marked, "a") == "1", "it records")
            self.ask(marked, "a")
            self.leave(record)
            self.assertEqual(set(self.counts("complete")), {"outer", "inner"})
            self.assertEqual(self.ask(marked, "a"), "0")

    def test_the_programs_own_recording_comes_first(self):
        marked = self.serve(MARKED)
        record = self.attach(marked)
        self.wait_until(lambda: self.ask(marked, "a") == "1", "it records")
        self.assertEqual(self.ask(marked, "start"), "1")
        self.leave(record)
        record = self.attach(marked, "-f", "handle")
        self.await_patches(marked)
        self.assertEqual(self.ask(marked, "a"), "1")
        self.assertIn("its libperfzone is recording already", self.leave(record))
        self.assertEqual(self.counts(), {"handle": 1})
        marked.communicate("a\n")
        self.assertEqual(self.zones("own.pzs")["outer"]["count"], 3)

    def test_refusals_name_their_cause_and_leave_nothing(self):
        user, programs = self.ordinary_user("patch_service")

        def refusal(pid, *options):
            done = self.run_command(programs / "perfzone", "record", "--pid", pid, *options,
                                    status=125, **user)
            self.assertFalse((self.dir / "perfzone.pz").exists())
            return done.stderr

        service = self.serve(programs / "patch_service", **user)
        service.send_signal(signal.SIGSTOP)
        os.waitpid(service.pid, os.WUNTRACED)
        self.assertIn("is stopped", refusal(service.pid, "-f", "handle"))
        service.send_signal(signal.SIGCONT)
        self.ask(service, "hide")
        self.assertIn("PR_SET_DUMPABLE", refusal(service.pid))
        if user:
            self.assertIn("belongs to another user", refusal(self.serve(SERVICE).pid))
        service.communicate("")
        self.assertIn("there is no process", refusal(service.pid))

    def test_options_that_do_not_go_together(self):
        for words in (["--pid", os.getpid(), "true"], ["--for", "1s", "true"], [],
                      ["--pid", os.getpid(), "--locks"], ["--pid", 0]):
            self.perfzone("record", *words, status=2)


harness.main()
