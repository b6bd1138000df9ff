# SPDX-License-Identifier: MIT
"""Drives a chain of tests/server/service.c."""

import shlex
import subprocess

import harness

SERVICE = harness.program("server_service")
PARENT = "b7ad6b7169203331"


def trace_id(number):
    return f"{number + 0xabc << 64:032x}"


def hop(zone, *rest, output=None, program=SERVICE, **env):
    """A command for the shell. With `output`, the hop is a session of its own."""
    own = ["-u", "PERFZONE_SESSION", f"PERFZONE_OUTPUT={output}", "PERFZONE_SYMBOL_UPLOAD=0",
           f"PERFZONE_APP={zone}-app"] if output else []
    settings = [f"{name}={value}" for name, value in env.items()]
    return shlex.join(["env", *own, *settings, str(program), zone, *rest])


class Chain:
    def __init__(self, case, command):
        self.process = case.start_command("sh", "-c", f"exec {command}", stdin=subprocess.PIPE,
                                          stdout=subprocess.PIPE)
        self.count = 0
        assert self.process.stdout.readline() == "ready\n"

    def ask(self, ms, header=None):
        self.count += 1
        header = f"00-{trace_id(self.count)}-{PARENT}-01" if header is None else header
        print(ms, header, file=self.process.stdin, flush=True)
        return self.process.stdout.readline().split()

    def one_slow_among_quick(self, ms=400):
        """Gives the slow request's trace id."""
        for _ in range(60):
            self.ask(0)
        self.ask(ms)
        return trace_id(self.count)

    def finish(self):
        self.process.stdin.close()
        assert self.process.wait(harness.PATIENCE_SECONDS) == 0
