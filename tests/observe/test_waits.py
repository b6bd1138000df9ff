# SPDX-License-Identifier: MIT
"""Waits and their wakers, among busy bystanders, as root and as an ordinary user."""

import os
import re
import shutil
import sqlite3

import harness

# What the scene's longest wait must say: its call, its object and its waker, as patterns.
SCENES = {
    "mutex": ("pthread_mutex_lock", "lock table_lock", "waker"),
    "rwlock_read": ("pthread_rwlock_rdlock", "lock index_lock", "waker"),
    "rwlock_write": ("pthread_rwlock_wrlock", "lock index_lock", "waker"),
    "condition": ("pthread_cond_wait", "condition result_ready", "waker"),
    "chain": ("pthread_cond_wait", "condition result_ready", "relay"),
    "semaphore": ("sem_wait", "semaphore tickets", "waker"),
    "semaphore_process": ("sem_wait", "semaphore 0x.*", "waker"),
    "barrier": ("futex", "futex meeting.*", "waker"),
    "futex": ("futex", "futex done", "waker"),
    "join": ("pthread_join", "thread waker", "waker"),
    "waitpid_process": ("wait4", "process .*", "waker"),
    "waitpid_any_process": ("wait4", "process .*", "waker"),
    "pipe": ("read", r"pipe \(fd \d+\)", "waker"),
    "pipe_process": ("read", r"pipe \(fd \d+\)", "waker"),
    "full_pipe": ("write", r"pipe \(fd \d+\)", "waker"),
    "unix": ("read", r"socket \(fd \d+\)", "waker"),
    "tcp": ("read", r"127\.0\.0\.1:\d+", "waker"),
    "tcp_process": ("read", r"127\.0\.0\.1:\d+", "waker"),
    "accept": ("accept4?", r"socket at 127\.0\.0\.1:\d+", "waker"),
    "datagram": ("read", r"socket at 127\.0\.0\.1:\d+", "waker"),
    "signal": ("rt_sigtimedwait", "a signal", "waker"),
    "eventfd": ("read", r"eventfd \(fd \d+\)", "waker"),
    "poll": ("p?poll", "2 descriptors", "waker"),
    "epoll": ("epoll_p?wait", "2 descriptors", "waker"),
    "flock": ("flock", "/.*/locked", "waker"),
    "fcntl_process": ("fcntl", "/.*/locked", "waker"),
    "timeout": ("p?poll", "2 descriptors", "None"),
    "sleep": ("clock_nanosleep", "sleep", "None"),
}

WAITS = """
    select z.name, w.call, w.object, t.name, w.inferred, w.stack_id
    from waits w join zones z on z.id = w.zone_id left join threads t on t.id = w.waker_thread_id
    where w.kind != 'cpu' and w.call != '' order by w.duration_ns"""

GIL = """
import threading, time
def hold():
    open(f"/proc/self/task/{threading.get_native_id()}/comm", "w").write("waker")
    for _ in range(%d):
        time.sleep(0.005)
        sum(range(3_000_000))
thread = threading.Thread(target=hold)
thread.start()
while thread.is_alive():
    time.sleep(0.001)
"""


class Waits(harness.Case):
    """A loaded machine may keep the observer from seeing a wait in time. So a scene that lacks an
    answer is played again, for longer; but a wrong answer fails at once."""

    def setUp(self):
        super().setUp()
        self.dir.chmod(0o777)
        self.command = shutil.copy(harness.PERFZONE, self.dir)
        self.program = shutil.copy(harness.program("waiting"), self.dir)
        self.user = {"user": 50000 + os.getpid() % 5000} if os.geteuid() == 0 else {}
        self.trace_count = 0

    def record(self, *command, streams=False, status=0):
        self.trace_count += 1
        self.trace = f"{self.trace_count}.pz{'s' * streams}"
        if streams:
            self.run_command(*command, env={"PERFZONE_OUTPUT": self.trace}, **self.user)
        else:
            self.run_command(self.command, "record", "-o", self.trace, "--", *command,
                             status=status, **self.user)
        self.perfzone("export", self.trace, "--format", "sqlite", "-o", f"{self.trace}.db")
        self.database = sqlite3.connect(self.dir / f"{self.trace}.db")
        self.addCleanup(self.database.close)
        if not self.rows("select * from thread_states limit 1"):
            self.lack("this kernel refuses perf events")

    def rows(self, query):
        return self.database.execute(query).fetchall()

    def check_scenes(self, scenes, **options):
        missing = list(scenes)
        for stall_ms in 40, 80, 160, 320, 640:
            self.record(self.program, stall_ms, *missing, **options)
            longest = {}
            for scene, *wait in self.rows(WAITS):
                self.assertNotEqual(wait[2], "bystander", (scene, wait))
                longest[scene] = wait
            for scene, (call, on, waker, _, stack) in longest.items():
                if scene in missing and all(map(self.matches, SCENES[scene], (call, on, waker))):
                    self.assertIn(("main",), self.rows(
                        f"select function from stacks where id = {stack}"), scene)
                    missing.remove(scene)
            if not missing:
                return
        self.fail({scene: longest.get(scene) for scene in missing})

    @staticmethod
    def matches(pattern, text):
        return re.fullmatch(pattern, str(text))

    def test_an_ordinary_user_learns_each_waker(self):
        self.check_scenes(SCENES)

    def test_root_learns_them_from_the_kernel(self):
        if os.geteuid() != 0:
            self.skipTest("needs root")
        self.user = {}
        self.check_scenes(SCENES)

    def test_a_program_that_streams_learns_those_of_its_own_threads(self):
        self.check_scenes(["mutex", "condition", "pipe", "tcp"], streams=True)

    def test_the_report_has_the_longest_waits(self):
        self.check_scenes(["condition"])
        wait, = [row for row in self.perfzone_json("report", self.trace)["waits"]
                 if row["kind"] == "condition"]
        self.assertEqual([wait[key] for key in ("zone", "function", "object", "waker")],
                         ["condition", "get_result", "condition result_ready", "waker"])
        self.assertRegex(self.perfzone("report", self.trace).stdout,
                         r"Longest waits(.|\n)*pthread_cond_wait +condition result_ready")

    def test_a_preempted_thread_learns_who_had_its_cpu(self):
        self.record(self.program, 150, "preempted")
        waits = self.rows("""
            select t.name, 1.0 / w.duration_ns * (
                select total(min(s.start_ns + s.duration_ns, w.start_ns + w.duration_ns) -
                             max(s.start_ns, w.start_ns))
                from thread_states s join threads b on b.id = s.thread_id
                where b.name = 'bystander' and s.state = 'running' and
                      s.start_ns < w.start_ns + w.duration_ns and
                      s.start_ns + s.duration_ns > w.start_ns)
            from waits w left join threads t on t.id = w.waker_thread_id
            where w.call = 'preempted' and w.zone_id""")
        self.assertTrue(waits)
        # On a loaded machine, other programs have the CPU for most of some waits.
        for occupant, share in waits:
            if abs(share - 0.5) > 0.05:
                self.assertEqual(occupant == "bystander", share > 0.5)

    def test_a_deadlock_that_is_killed_stays_unfinished(self):
        expected = [("lock index_lock", "waker"), ("lock table_lock", "waiting")]
        for stall_ms in 400, 1000, 3000:
            self.record(self.program, stall_ms, "deadlock", status=None)
            hung = self.rows("select object, t.name from waits join threads t on t.id = "
                             "waker_thread_id where waits.kind = 'lock' and not complete "
                             "order by 1")
            if hung == expected:
                break
        self.assertEqual(hung, expected)
        self.assertEqual(self.rows("select count(*) from waits where kind = 'lock'"), [(2,)])

    def test_a_read_that_is_killed_stays_unfinished(self):
        for stall_ms in 150, 600, 2400:
            self.record(self.program, stall_ms, "hang", status=None)
            reads = self.rows("select complete from waits where kind = 'pipe' order by start_ns")
            if reads == [(1,), (0,)]:
                break
        self.assertEqual(reads, [(1,), (0,)])

    def test_pythons_lock_is_given_up_by_its_holder(self):
        self.need_tool("/usr/bin/python3")
        for rounds in 4, 16, 64:
            self.record("/usr/bin/python3", "-c", GIL % rounds)
            wakers = self.rows("select t.name from waits w join threads t on t.id = "
                               "w.waker_thread_id where w.call = 'pthread_cond_timedwait'")
            if ("waker",) in wakers:
                return
        self.fail(wakers)

    def test_a_flow_joins_two_zones(self):
        self.record(self.program, 2, "flow", "flow_polled")
        self.assertEqual(self.rows(
            "select f.id, a.name, b.name from flows f join zones a on a.id = f.from_zone_id "
            "join zones b on b.id = f.to_zone_id order by f.start_ns"),
            [(7, "job", "flow"), (7, "job", "flow_polled")])


if __name__ == "__main__":
    harness.main()
