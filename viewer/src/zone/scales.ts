// SPDX-License-Identifier: MIT
// Scales from values to pixels, with round numbers to label them by.
import { roundStep } from '../time/ticks';

export interface Scale {
  (value: number): number;
  ticks: number[];
}

/** `from` and `to` are the pixels of `low` and `high`. */
export function linearScale(
  low: number,
  high: number,
  from: number,
  to: number,
  gap: number,
): Scale {
  const size = high - low;
  if (size <= 0) return Object.assign(() => (from + to) / 2, { ticks: [low] });
  const step = roundStep((size * gap) / Math.max(gap, Math.abs(to - from)));
  const first = Math.ceil(low / step);
  const length = Math.min(100, Math.floor(high / step) - first + 1);
  const ticks = Array.from({ length }, (_, index) => (first + index) * step);
  return Object.assign((value: number) => from + ((value - low) / size) * (to - from), { ticks });
}

/** Values under 1 count as 1. Labels keep at least `gap` pixels apart. */
export function logScale(low: number, high: number, from: number, to: number, gap: number): Scale {
  const log = (value: number) => Math.log10(Math.max(1, value));
  const place = linearScale(log(low), log(high), from, to, gap);
  const scale = (value: number) => place(log(value));
  const decades = log(high) - log(low);

  const perDecade = Math.abs(to - from) / decades;
  const factors = perDecade > 3.4 * gap ? [1, 2, 5] : perDecade > 2.1 * gap ? [1, 3] : [1];
  const candidates =
    decades < 1
      ? linearScale(low, high, from, to, 2 * gap).ticks
      : Array.from({ length: 20 }, (_, power) => factors.map((n) => n * 10 ** power)).flat();

  const ticks: number[] = [];
  for (const tick of candidates) {
    const last = ticks.at(-1);
    const clear = last === undefined || Math.abs(scale(tick) - scale(last)) >= gap;
    if (tick >= low && tick <= high && clear) ticks.push(tick);
  }
  return Object.assign(scale, { ticks });
}
