# SPDX-License-Identifier: MIT
"""Starts `perfzone serve` or `perfzone view` on free loopback ports, and talks to it."""

import http.client
import json
import re
import ssl
import subprocess
import urllib.parse
from pathlib import Path

import harness
import streams


class Server:
    def __init__(self, log_path, *words, env=None, wrapper=(), authority=None, **options):
        self.log_path, self.token = Path(log_path), (env or {}).get("PERFZONE_READ_TOKEN")
        self.authority = authority
        with self.log_path.open("a") as log:
            self.process = subprocess.Popen(
                [str(word) for word in (*wrapper, harness.PERFZONE, *words)],
                env=harness.environment(env), stdout=subprocess.PIPE, stderr=log,
                encoding="utf-8", **options)
        line = self.process.stdout.readline()
        if words[0] == "serve":
            assert "PERFZONE_OUTPUT=" in line, self.log()
            self.output = line.partition("=")[2].strip()
            self.program_port = int(self.output.rsplit(":", 1)[1])
            line = self.process.stdout.readline()
        assert ("https://" if authority else "http://") in line, self.log()
        self.http_port = int(re.search(r":(\d+)/", line)[1])

    def log(self):
        return self.log_path.read_text(errors="replace")

    def stop(self):
        """Gives the exit status, which is 0 only if the server had not crashed or leaked."""
        self.process.terminate()
        self.process.stdout.close()
        return self.process.wait(harness.PATIENCE_SECONDS)

    def request(self, target, method="GET", headers=None):
        place = {"host": "127.0.0.1", "port": self.http_port, "timeout": harness.PATIENCE_SECONDS}
        connection = http.client.HTTPSConnection(
            **place, context=ssl.create_default_context(cafile=self.authority)
        ) if self.authority else http.client.HTTPConnection(**place)
        if headers is None:
            headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        try:
            connection.request(method, target, headers=headers)
            response = connection.getresponse()
            response.body = response.read()
            return response
        finally:
            connection.close()

    def api(self, route, method="GET", status=200, **parameters):
        """A parameter that is a keyword in Python takes an underscore: from_."""
        query = urllib.parse.urlencode({k.rstrip("_"): v for k, v in parameters.items()})
        return self.answer(f"{route}?{query}", method, status)

    def answer(self, target, method="GET", status=200):
        response = self.request(f"/api/v1/{target}", method)
        assert response.status == status, (target, response.status, response.body)
        return json.loads(response.body)

    def sessions(self):
        return [each for each in self.api("sessions")["sessions"] if not each["problem"]]

    def counts(self, session):
        return {row["name"]: row["count"] for row in self.api(f"sessions/{session}/stats")["rows"]}


def serve(folder, *words, port=0, **options):
    return Server(Path(folder) / "server.log", "serve", "--dir", Path(folder) / "traces",
                  "--listen", f"127.0.0.1:{port}", "--http", "127.0.0.1:0", *words, **options)


def view(folder, *traces, **options):
    return Server(Path(folder) / "server.log", "view", *traces, "--no-browser", **options)


class Puppet:
    def __init__(self, case, output, program="server_puppet", **env):
        self.process = case.start_command(
            harness.program(program),
            env={"PERFZONE_OUTPUT": output, "PERFZONE_SYMBOL_UPLOAD": 0, **env},
            stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def do(self, line):
        print(line, file=self.process.stdin, flush=True)
        answer, _, self.error = self.process.stdout.readline().strip().partition(" ")
        return int(answer)

    def deliver(self, zones):
        self.do(f"zones {zones}")
        assert self.do("flush") == 0, self.error

    def finish(self):
        self.process.stdin.close()
        assert self.process.wait(harness.PATIENCE_SECONDS) == 0


class Case(harness.Case):
    """Each server has to be running, and to end cleanly, when the test is over."""

    def watched(self, server):
        def check():
            killed = server.process.returncode == -9
            self.assertEqual(server.stop(), -9 if killed else 0, server.log())
        self.addCleanup(check)
        return server

    def serve(self, *words, **options):
        return self.watched(serve(self.dir, *words, **options))

    def sender(self, server, **hello):
        sender = streams.Sender(server.program_port, **hello)
        self.addCleanup(sender.close)
        return sender

    def session_in_state(self, server, state):
        return self.wait_until(lambda: [s for s in server.sessions() if s["state"] == state],
                               f"a session is {state}")[0]

    def wait_for_log(self, server, text):
        self.wait_until(lambda: text in server.log(), f"the log says '{text}'")

    def trace_of(self, session):
        return self.dir / "traces" / f"{session['id']}.pz"
