// SPDX-License-Identifier: MIT
// What needs no browser: time, the ruler's labels, the search for boxes and the histogram's bars.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { formatAmount, formatInstant } from '../src/quantities';
import { ticksFor } from '../src/time/ticks';
import {
  confined,
  offsetOf,
  parseRange,
  rangeOf,
  rangeText,
  shifted,
  timeAt,
  viewportOf,
  zoomed,
} from '../src/time/viewport';
import { boxesNear, runsOf } from '../src/timeline/runs';
import { binsOf } from '../src/zone/bins';

const DAY = 86_400_000_000_000n;
const LATE = 400n * DAY + 123_456_789n;

function seededRandom(seed: number): () => number {
  return () => (seed = (seed * 48271) % 2147483647) / 2147483647;
}

test('neighbouring nanoseconds stay apart after 400 days', () => {
  assert.equal(Number(LATE + 2n), Number(LATE + 3n), 'a double could tell them apart');
  const view = viewportOf({ from: LATE, to: LATE + 10n });
  for (let step = 0; step <= 10; step++) {
    assert.equal(offsetOf(view, LATE + BigInt(step)), step);
    assert.equal(timeAt(view, step / 10), LATE + BigInt(step));
  }
});

test('moves of less than a nanosecond add up', () => {
  let view = viewportOf({ from: LATE, to: LATE + 10n });
  for (let step = 0; step < 1000; step++) view = shifted(view, -0.007);
  assert.equal(rangeOf(view).from, LATE - 7n);
});

test('a zoom keeps the time under the pointer in place at every scale', () => {
  const random = seededRandom(1);
  let view = viewportOf({ from: 0n, to: LATE });
  while (view.span > 10) {
    const place = random();
    const time = timeAt(view, place);
    view = zoomed(view, view.span / (1 + random()), place);
    const drift = Math.abs(offsetOf(view, time) - place * view.span);
    assert.ok(drift <= 1 + view.span / 1e9, `drifted by ${drift} at a span of ${view.span}`);
  }
});

test('the view cannot leave the trace', () => {
  const view = viewportOf({ from: LATE - 500n, to: LATE - 400n });
  assert.deepEqual(confined(view, LATE), view);
  assert.equal(rangeOf(confined(shifted(view, 1e18), LATE)).from, LATE - 10n);
  assert.equal(rangeOf(confined(shifted(view, -1e18), LATE)).from, -50n);
});

test('a range survives its text, and junk is no range', () => {
  const range = { from: -5n, to: LATE + 1n };
  assert.deepEqual(parseRange(rangeText(range)), range);
  for (const junk of [
    undefined,
    '',
    '5',
    '5..5',
    '9..1',
    'a..b',
    '1e3..2e3',
    `0..${'9'.repeat(30)}`,
  ])
    assert.equal(parseRange(junk), null);
});

test('ticks are few, round and differently labelled at every scale', () => {
  for (const unit of ['ns', 'instructions'] as const) {
    for (let span = 10; span < 1e17; span *= 1.7) {
      const { base, marks } = ticksFor({ start: LATE, fraction: 0, span }, 12, unit);
      assert.ok(marks.length >= 3 && marks.length <= 14, `${marks.length} ticks at ${span}`);
      assert.equal(new Set(marks.map(({ label }) => label)).size, marks.length);
      assert.ok(
        marks.every(({ label }) => !/\d{7}|-/.test(label)),
        marks[0]?.label,
      );
      assert.ok(marks.every(({ time }) => time >= base));
    }
  }
});

test('a tick far into a trace reads as its base plus its label', () => {
  const { base, marks } = ticksFor(viewportOf({ from: LATE, to: LATE + 50n }), 5, 'ns');
  assert.equal(formatInstant('ns', base), '400 d 00:00:00.123\u202f456');
  assert.deepEqual(marks[1], { time: LATE + 1n, label: '+790 ns' });
});

test('amounts are written as the command writes them', () => {
  const written = [0, 999, 1000, 999_600, 20_056_000, 90e9, null].map((ns) =>
    formatAmount('ns', ns),
  );
  assert.deepEqual(written, ['0 ns', '999 ns', '1.00 µs', '1.00 ms', '20.1 ms', '1.50 min', '–']);
  assert.equal(formatAmount('instructions', 12), '12 instr');
});

test('the boxes near a time hold all that touch it', () => {
  const random = seededRandom(3);
  for (let trial = 0; trial < 200; trial++) {
    const spans = Array.from({ length: trial }, () => {
      const [start, length] = [Math.floor(random() * 1000) - 100, Math.floor(random() ** 9 * 300)];
      return { start, length, end: start + length, depth: Math.floor(random() * 3), count: 1 };
    }).sort((a, b) => a.depth - b.depth || a.end - b.end);
    const column = (name: keyof (typeof spans)[0]) =>
      Float64Array.from(spans, (span) => span[name]);
    const boxes = {
      start: column('start'),
      length: column('length'),
      depth: column('depth'),
      count: column('count'),
    };

    const from = Math.floor(random() * 1000);
    const to = from + Math.floor(random() * 20);
    const touches = ({ start, end }: (typeof spans)[0]) => end >= from && start <= to;
    const near = runsOf(boxes).flatMap((run) => spans.slice(...boxesNear(boxes, run, from, to)));
    assert.deepEqual(near.filter(touches), spans.filter(touches));
    assert.ok(near.every(({ end }) => end >= from && end <= to + 300));
  }
});

test('a bar of the histogram selects exactly the calls it counts', () => {
  const random = seededRandom(2);
  for (let trial = 0; trial < 200; trial++) {
    const buckets = { low: [] as number[], high: [] as number[], calls: [] as number[] };
    for (let low = Math.floor(random() ** 8 * 1e4), left = 1 + (trial % 60); left > 0; left--) {
      const high = low + Math.floor(low / 100);
      buckets.low.push(low);
      buckets.high.push(high);
      buckets.calls.push(1 + Math.floor(random() * 1000));
      low = high + 1 + Math.floor(random() ** 4 * low);
    }
    const within = (low: number, high: number) =>
      buckets.calls
        .filter((_, i) => (buckets.low[i] ?? 0) >= low && (buckets.high[i] ?? 0) <= high)
        .reduce((sum, calls) => sum + calls, 0);

    const { bins } = binsOf(buckets, 50);
    assert.ok(bins.length <= 50);
    for (const { low, high, calls } of bins) assert.equal(calls, within(low, high));
    assert.equal(
      bins.reduce((sum, { calls }) => sum + calls, 0),
      within(0, Infinity),
    );
  }
});
