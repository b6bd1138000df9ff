# SPDX-License-Identifier: MIT
"""One request through real processes, whose clocks may disagree."""

import shlex

import harness
import servers
from services import PARENT, Chain, hop

TRACE = "0af7651916cd43dd8448eb211c80319c"


class Requests(servers.Case):
    def remote_finding(self, why):
        found = [finding for finding in why["findings"] if finding["kind"] == "remote"]
        self.assertTrue(found, why["findings"])
        return found[0]

    def test_only_a_valid_header_joins(self):
        good = [f"00-{TRACE}-{PARENT}-01", f" 00-{TRACE}-{PARENT}-00 \r",
                f"cc-{TRACE}-{PARENT}-09-later"]
        bad = ["", "00", f"00-{TRACE}", f"00-{TRACE}-{PARENT}-0", f"00-{TRACE}-{PARENT}-01-x",
               f"ff-{TRACE}-{PARENT}-01", f"00-{TRACE.upper()}-{PARENT}-01",
               f"00-{'0' * 32}-{PARENT}-01", f"00-{TRACE}-{'0' * 16}-01",
               f"cc-{TRACE}-{PARENT}-01x"]
        chain = Chain(self, hop("query", output="db.pzs"))
        self.assertEqual([chain.ask(0, header)[0] == "0" for header in good + bad],
                         [True] * len(good) + [False] * len(bad))
        chain.finish()
        rows = self.zones("db.pzs", "--where", f"trace_id={TRACE}", "--where",
                          f"parent_span_id={PARENT}")
        self.assertEqual(rows["query"]["count"], len(good))

    def test_the_header_that_is_sent_on(self):
        chain = Chain(self, hop("front", hop("query", output="db.pzs"), output="front.pzs"))
        self.assertRegex(chain.ask(0, f"00-{TRACE}-{PARENT}-00")[1],
                         f"^00-{TRACE}-(?!{PARENT})[0-9a-f]{{16}}-00$")
        begun = [chain.ask(0, "none") for _ in range(2)]
        self.assertEqual([status for status, _ in begun], ["0", "0"])
        self.assertNotEqual(begun[0][1][:35], begun[1][1][:35])
        unrecorded = Chain(self, hop("front", hop("query")))
        self.assertEqual(unrecorded.ask(0, f"00-{TRACE}-{PARENT}-01")[1], f"00-{TRACE}-{PARENT}-01")

    def test_why_follows_it_through_hosts_whose_clocks_are_wrong(self):
        server = self.serve()
        last = hop("query", output=server.output, SERVICE_CLOCK_AHEAD_S=-30)
        middle = hop("stock", last, output=server.output, SERVICE_CLOCK_AHEAD_S=90)
        chain = Chain(self, hop("front", middle, output=server.output))
        slow = chain.one_slow_among_quick()
        chain.finish()
        self.wait_until(lambda: [s["state"] for s in server.sessions()] == ["ended"] * 3, "all end")
        url = f"http://127.0.0.1:{server.http_port}"
        front = next(s["id"] for s in server.sessions() if s["app"] == "front-app")

        for why in (self.perfzone_json("why", url, "-zfront", "--over=350ms"),
                    self.perfzone_json("why", "traces", "-zfront", "--over=350ms"),
                    server.api(f"sessions/{front}/why", name="front", over=350_000_000)):
            finding = self.remote_finding(why)
            self.assertEqual(finding["name"], "query")
            self.assertRegex(finding["summary"], r"query-app.*load_row.*within .* behind")
        request = self.perfzone_json("why", url, "--trace-id", slow)["request"]
        self.assertEqual(request, self.perfzone_json("why", url, "-zfront")["request"])
        self.assertEqual([(row["name"], row["depth"], row["caller"]) for row in request],
                         [("front", 0, None), ("ask", 1, "known"), ("stock", 2, "known"),
                          ("ask", 3, "known"), ("query", 4, "known")])
        self.assertIn(f"{url}/#/", request[4]["url"])
        # Each host's true offset is known here, so the stated bounds can be checked.
        for row, ahead_s in zip(request, (0, 0, 90, 90, -30)):
            true_start = int(row["time_of_day"]) - ahead_s * 10**9 - int(request[0]["time_of_day"])
            self.assertLessEqual(abs(row["start_ns"] - true_start), row["uncertainty_ns"] + 5e6)
        self.assertEqual([round((row["clock_error_ns"] or 0) / 1e10) for row in request],
                         [0, 0, 9, 0, -12])
        self.assertIn("give or take", self.perfzone("why", url, "--trace-id", slow).stdout)

    def test_a_header_that_is_passed_on_unchanged_is_followed_by_the_times(self):
        last = hop("query", output="db.pzs", SERVICE_CLOCK_AHEAD_S=5)
        chain = Chain(self, hop("front", "--same-header", last, output="front.pzs"))
        chain.one_slow_among_quick()
        chain.finish()
        for zone in "front", "ask":
            why = self.perfzone_json("why", "front.pzs", "db.pzs", "--zone", zone, "--over=350ms")
            self.assertIn("inferred", self.remote_finding(why)["summary"])
        why = self.perfzone_json("why", "front.pzs", "db.pzs", "--zone", "query")
        self.assertNotIn("remote", [finding["kind"] for finding in why["findings"]])
        self.assertEqual([row["name"] for row in why["request"]], ["front", "query"])

    def test_the_processes_of_one_recording_share_a_clock(self):
        record = shlex.join([str(harness.PERFZONE), "record", "-o", "both.pz", "--"])
        chain = Chain(self, f"{record} {hop('front', hop('query'))} 2>/dev/null")
        chain.one_slow_among_quick()
        chain.finish()
        why = self.perfzone_json("why", "both.pz", "--zone", "front", "--over=350ms")
        self.assertEqual(self.remote_finding(why)["name"], "query")
        self.assertEqual([row["uncertainty_ns"] for row in why["request"]], [0, 0, 0])
        for word, words in (TRACE, "no complete call has joined"), ("xyz", "32 hexadecimal"):
            done = self.perfzone("why", "both.pz", "--trace-id", word, status=1)
            self.assertIn(words, done.stderr)


if __name__ == "__main__":
    harness.main()
