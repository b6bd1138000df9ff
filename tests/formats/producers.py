# SPDX-License-Identifier: MIT
"""Go and OpenTelemetry's SDK as producers. They are slow to set up, so a tier runs this."""

import json
import re

import chrome_json
import harness

GO_PROGRAM = """package main
import ("os"; "runtime"; "runtime/pprof"; "time")
var kept [][]byte
func fib(n int) int { if n < 2 { return n }; return fib(n-1) + fib(n-2) }
func main() {
    cpu, _ := os.Create("cpu.pb.gz"); pprof.StartCPUProfile(cpu)
    for start := time.Now(); time.Since(start) < time.Second; {
        kept = append(kept, make([]byte, 100000 + fib(27) % 2))
    }
    pprof.StopCPUProfile(); runtime.GC()
    heap, _ := os.Create("heap.pb.gz"); pprof.WriteHeapProfile(heap)
}"""

OTEL_PACKAGES = ["@opentelemetry/api@1.9.0", "@opentelemetry/sdk-trace-base@1.30.1",
                 "@opentelemetry/otlp-transformer@0.57.2"]
OTEL_PROGRAM = """
const {trace, context} = require('@opentelemetry/api'), fs = require('fs');
const sdk = require('@opentelemetry/sdk-trace-base');
const otlp = require('@opentelemetry/otlp-transformer');
const kept = new sdk.InMemorySpanExporter();
const tracer = new sdk.BasicTracerProvider({spanProcessors: [new sdk.SimpleSpanProcessor(kept)]})
  .getTracer('shop');
const pause = (ms) => new Promise((done) => setTimeout(done, ms));
Promise.all([...Array(40).keys()].map(async (n) => {
  await pause(n);
  const root = tracer.startSpan('request', {attributes: {n, share: n + 0.5, tags: ['a', 'b']}});
  for (const name of ['auth', 'query']) {
    await pause(3);
    const child = tracer.startSpan(name, {}, trace.setSpan(context.active(), root));
    await pause(2); child.addEvent('half'); child.end();
  }
  await pause(3); root.end();
})).then(() => pause(10)).then(() => {
  const spans = kept.getFinishedSpans(), halves = [spans.slice(0, 50), spans.slice(50)];
  fs.writeFileSync('spans.pb',
    Buffer.concat(halves.map((half) => otlp.ProtobufTraceSerializer.serializeRequest(half))));
  fs.writeFileSync('spans.jsonl',
    halves.map((half) => Buffer.from(otlp.JsonTraceSerializer.serializeRequest(half))).join('\\n'));
  console.log(JSON.stringify(spans.map((s) =>
    [s.spanContext().spanId, s.name, s.duration[0] * 1e9 + s.duration[1],
     s.parentSpanId ?? null])));
});"""


class Producers(chrome_json.Case):
    def test_gos_profiles_against_pprof(self):
        self.need_tool("go")
        (self.dir / "main.go").write_text(GO_PROGRAM)
        self.run_command("go", "run", "main.go")
        for name, unit, own, total in (("cpu.pb.gz", "ns", "self_ns", "total_ns"),
                                       ("heap.pb.gz", "B", "self_weight", "total_weight")):
            top = self.run_command("go", "tool", "pprof", "-top", f"-unit={unit}",
                                   "-symbolize=none", "-nodefraction=0", name).stdout
            rows = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+% +(\S+)", top, re.M)
            self.assertTrue(rows)
            self.perfzone("import", name, "-o", "t.pz")
            self.assertEqual({row["name"]: (row[own], row[total])
                              for row in self.perfzone_json("report", "t.pz")["functions"]},
                             {function: (int(flat), int(cum)) for flat, cum, function in rows})

    def test_the_sdks_spans_against_its_own_account(self):
        self.need_tool("npm")
        self.run_command("npm", "install", "--prefix=.", "--ignore-scripts", "--no-audit",
                         "--prefer-offline", *OTEL_PACKAGES)
        expected = sorted(json.loads(self.run_command("node", "-e", OTEL_PROGRAM).stdout))
        for name in ("spans.pb", "spans.jsonl"):
            self.perfzone("import", name, "-o", "t.pz")
            rows = self.sql("""
                WITH ids AS (SELECT zone_id AS id, value FROM args WHERE name = 'span_id')
                SELECT own.value, z.name, z.duration_ns, parent.value FROM zones z
                JOIN ids own ON own.id = z.id LEFT JOIN flows f ON f.to_zone_id = z.id
                LEFT JOIN ids parent ON parent.id = coalesce(z.parent_id, f.from_zone_id)""")
            self.assertEqual(sorted(rows), expected)
            self.assertEqual(self.sql("SELECT count(*) FROM messages"), [[80]])


if __name__ == "__main__":
    harness.main()
