// SPDX-License-Identifier: MIT
// Where a time axis has its ticks, and what they say.
import type { Unit } from '../api/types';
import { formatCount } from '../quantities';
import { type Viewport, timeAt } from './viewport';

const SECOND = 1e9;
const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;

const CLOCK_STEPS = [
  ...[1, 2, 5, 10, 15, 30].map((n) => n * SECOND),
  ...[1, 2, 5, 10, 15, 30].map((n) => n * MINUTE),
  ...[1, 2, 3, 6, 12].map((n) => n * HOUR),
];

export interface Ticks {
  /** The labels count from here, so that they stay short far into a trace. */
  base: bigint;
  marks: { time: bigint; label: string }[];
}

/** The least of 1, 2, 5, 10, 20... times a power of ten that reaches `least`. */
export function roundStep(least: number): number {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((n) => n * power >= least) ?? 10);
}

function stepFor(least: number, unit: Unit): number {
  if (unit === 'instructions' || least < SECOND) return roundStep(Math.max(1, least));
  return CLOCK_STEPS.find((step) => step >= least) ?? DAY * roundStep(Math.max(1, least / DAY));
}

function clockLabel(offset: number): string {
  const parts = [
    [Math.floor(offset / DAY), 'd'],
    [Math.floor(offset / HOUR) % 24, 'h'],
    [Math.floor(offset / MINUTE) % 60, 'min'],
    [Math.floor(offset / SECOND) % 60, 's'],
  ] as const;
  return parts.flatMap(([count, name]) => (count ? [`${count} ${name}`] : [])).join(' ');
}

function label(offset: number, step: number, unit: Unit): string {
  if (offset === 0) return '0';
  if (unit === 'instructions') return formatCount(offset);
  if (step >= SECOND) return clockLabel(offset);
  if (step >= 1e8 || offset >= SECOND) return `${offset / SECOND} s`;
  if (step >= 1e5 || offset >= 1e6) return `${offset / 1e6} ms`;
  return step >= 100 || offset >= 1e3 ? `${offset / 1e3} µs` : `${offset} ns`;
}

/** At most about `count` ticks, none before time 0. */
export function ticksFor(view: Viewport, count: number, unit: Unit): Ticks {
  const step = stepFor(view.span / Math.max(1, count), unit);
  const rounds = [1e3, 1e6, SECOND, ...(unit === 'instructions' ? [] : [MINUTE, HOUR, DAY])];
  const round = rounds.find((size) => size >= view.span);
  const first = view.start > 0n ? view.start : 0n;
  const base = round ? first - (first % BigInt(round)) : 0n;

  const marks: Ticks['marks'] = [];
  const last = timeAt(view, 1);
  for (let time = first - (first % BigInt(step)); time <= last; time += BigInt(step)) {
    marks.push({ time, label: (base ? '+' : '') + label(Number(time - base), step, unit) });
  }
  return { base, marks };
}
