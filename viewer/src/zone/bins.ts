// SPDX-License-Identifier: MIT
// Merges the server's fine histogram buckets into bars of equal width on a logarithmic axis.
import type { Histogram } from '../api/types';

export interface Bin {
  /** The bar's place on the axis. */
  left: number;
  right: number;
  /** The inclusive bounds of the buckets in it, which select exactly its calls. */
  low: number;
  high: number;
  calls: number;
}

/** Buckets are up to 1.6% wide; bars any narrower would show gaps that the data does not have. */
const NARROWEST_BAR = Math.log(1.02);
const NARROWEST_AXIS = 2;

export function binsOf(histogram: Pick<Histogram, 'low' | 'high' | 'calls'>, most: number) {
  const least = Math.max(1, histogram.low[0] ?? 1);
  const greatest = (histogram.high.at(-1) ?? 1) + 1;
  const room = Math.sqrt(Math.max(1, (NARROWEST_AXIS * least) / greatest));
  const [from, to] = [Math.max(1, least / room), greatest * room];
  const count = Math.max(1, Math.min(most, Math.floor(Math.log(to / from) / NARROWEST_BAR)));
  const stride = Math.log(to / from) / count;

  const bins = new Map<number, Bin>();
  histogram.calls.forEach((calls, bucket) => {
    const [low = 0, high = 0] = [histogram.low[bucket], histogram.high[bucket]];
    const middle = Math.max(from, (low + high) / 2);
    const index = Math.min(count - 1, Math.floor(Math.log(middle / from) / stride));
    const [left, right] = [from * Math.exp(index * stride), from * Math.exp((index + 1) * stride)];
    const bin = bins.get(index) ?? { left, right, low, high, calls: 0 };
    bins.set(index, { ...bin, high, calls: bin.calls + calls });
  });
  return { bins: [...bins.values()], from, to };
}
