# SPDX-License-Identifier: MIT
"""A process is recorded whatever it has lost, or else the trace counts it and says why."""

import os
import resource
import socket
import unittest

import harness
import servers
from recorded import FORKS, PIPES, Case, scenario

WHOLE = {"master": 1, "worker": 200_000}
# At a second each, these would outlast the harness's patience.
CHILDREN = harness.PATIENCE_SECONDS + 10
LIMITS = unittest.skipIf(harness.SANITIZE, "a sanitizer cannot work under these limits")
AS_ROOT = unittest.skipUnless(os.getuid() == 0, "only root has privileges to give up")


def steps(letters):
    """See hardship.c for the letters."""
    return scenario("hardship", "master_then_steps", letters)


class Hardship(Case):
    def problems(self):
        return self.perfzone_json("report", self.trace)["problems"]

    def assert_whole(self, recorder, letters):
        with self.subTest(recorder=recorder.__name__, steps=letters):
            recorder(steps(letters))
            self.assertEqual((self.counts(), self.problems()), (WHOLE, []))

    def assert_one_missing(self, recorder, letters, cause):
        with self.subTest(recorder=recorder.__name__, steps=letters):
            recorder(steps(letters))
            self.assertEqual(self.counts(), {"master": 1})
            self.assertRegex(self.perfzone("sql", self.trace, "select 1").stderr,
                             f"1 process is missing.*{cause}")


@FORKS
class Privileges(Hardship):
    def test_closing_every_descriptor_loses_nothing(self):
        for letters in "cw", "cfw", "fcw", "fcxw":
            self.assert_whole(self.stream, letters)

    @AS_ROOT
    @LIMITS
    def test_workers_that_have_given_up_root(self):
        for letters in "ufw", "fuw", "fuxw", "rufw", "cfuw":
            self.assert_whole(self.stream, letters)
        for letters in "ufw", "fuxw", "rufw":
            self.assert_whole(self.record, letters)

    @AS_ROOT
    @LIMITS
    def test_a_worker_with_neither_descriptor_nor_right_is_counted(self):
        self.assert_one_missing(self.stream, "fucw", "could not be opened again")

    def test_another_network_namespace(self):
        if self.run_command(*steps("fN"), status=None).returncode != 0:
            self.skipTest("this user cannot make a network namespace")
        self.assert_whole(self.record, "fNw")

    def test_a_child_that_ends_at_once_is_seen_to_be_cut_short(self):
        self.stream(steps("fw_"))
        self.assertEqual(self.sql("select count(*) from processes"), [(2,)])
        self.assertIn("cut short", self.problems()[0])


@LIMITS
class Limits(Hardship):
    def test_no_descriptors_no_threads_or_little_memory(self):
        for recorder in self.record, self.stream:
            for letters in "fnw", "f1xw", "fupw", "fvwm", "fvunpw":
                self.assert_whole(recorder, letters)

    def test_record_passes_on_the_traces_notes(self):
        self.assertIn("note: a process could start no thread", self.record(steps("fupw")).stderr)

    def test_no_file_size(self):
        self.assert_whole(self.record, "fsw")
        self.assert_whole(self.record, "fsxw")
        self.assert_one_missing(self.stream, "fsw", "ulimit -f")
        self.assert_one_missing(self.stream, "fsxw", "ulimit -f")

    def test_no_memory(self):
        for recorder in self.record, self.stream:
            self.assert_one_missing(recorder, "fVw", "ulimit -v")

    def test_a_death_under_limits_loses_nothing_under_record(self):
        self.assert_whole(self.record, "fnsw_")

    def test_a_file_with_room_for_nothing_but_the_count(self):
        self.stream(steps(""),
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (110, 110)))
        self.assertIn("ulimit -f", self.perfzone("report", self.trace, status=1).stderr)


@FORKS
class Servers(servers.Case):
    def start_family(self, port):
        family = self.start_command(
            "timeout", harness.PATIENCE_SECONDS,
            *scenario("hardship", "children_then_waits", CHILDREN), **PIPES,
            env={"PERFZONE_OUTPUT": f"tcp://127.0.0.1:{port}", "PERFZONE_BUFFER": "512K",
                 "PERFZONE_THREAD_STATE": 0, "PERFZONE_SYMBOL_UPLOAD": 0})
        self.assertEqual(family.stdout.readline(), "reaped\n")
        return family

    def bound_socket(self):
        holder = socket.socket()
        self.addCleanup(holder.close)
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        return holder

    def test_children_do_not_wait_for_an_absent_server_and_are_counted(self):
        port = self.bound_socket().getsockname()[1]
        family = self.start_family(port)
        server = self.serve(port=port)
        family.communicate()
        session = self.session_in_state(server, "ended")
        problems = self.perfzone_json("report", self.trace_of(session))["problems"]
        self.assertEqual(len(problems), 1)
        self.assertRegex(problems[0], f"^{CHILDREN} processes are missing.*could not be reached")

    def test_children_do_not_wait_for_a_server_that_never_answers(self):
        listener = self.bound_socket()
        listener.listen(1)
        family = self.start_family(listener.getsockname()[1])
        family.terminate()

    @LIMITS
    def test_a_child_with_no_thread_still_streams(self):
        server = self.serve()
        self.run_command(*steps("fupw"),
                         env={"PERFZONE_OUTPUT": server.output, "PERFZONE_OVERFLOW": "wait"})
        self.assertEqual(server.counts(self.session_in_state(server, "ended")["id"]), WHOLE)

    def test_arguments_are_sent_only_on_request(self):
        server = self.serve()
        command = scenario("hardship", "master", "made-up-word")
        for count, env in enumerate(({}, {"PERFZONE_COMMAND_LINE": 1}), 1):
            self.run_command(*command, env={"PERFZONE_OUTPUT": server.output, **env})
            self.wait_until(lambda n=count: sum(bool(s["command"]) for s in server.sessions()) == n,
                            "the session is listed")
        self.assertEqual(sorted(s["command"] for s in server.sessions()),
                         [str(command[0]), " ".join(map(str, command))])


harness.main()
