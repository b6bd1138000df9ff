// SPDX-License-Identifier: MIT
// The ways to colour zones on the timeline.
import { INCOMPLETE, type TrackBoxes } from '../api/types';
import { HEAT, nameColour } from '../colours';
import type { Theme } from '../state/theme';
import type { Tile } from './tiles';

export type Colouring =
  | { by: 'zone' }
  | { by: 'slowness'; medians: ReadonlyMap<string, number> }
  | { by: 'counter'; counter: string };

/** A call reaches the next colour at these multiples of its zone's median. */
export const SLOWNESS_STEPS = [1.5, 2.5, 5, 10, 25];

export interface Extent {
  low: number;
  high: number;
}

export interface ZoneColours {
  /** Null where there is nothing to go by. */
  of: (boxes: TrackBoxes, index: number) => string | null;
  /** Of the counter's values, which the colours are spread over. */
  extent: Extent | null;
}

function counterExtent(tile: Tile): Extent | null {
  let low = Infinity;
  let high = -Infinity;
  for (const boxes of tile.tracks.values()) {
    for (const value of boxes.counter ?? []) {
      if (value === null) continue;
      low = Math.min(low, value);
      high = Math.max(high, value);
    }
  }
  return low <= high ? { low, high } : null;
}

export function zoneColours(colouring: Colouring, tile: Tile, theme: Theme): ZoneColours {
  const heat = HEAT[theme];
  if (colouring.by === 'slowness') {
    const of = (boxes: TrackBoxes, index: number) => {
      const median = colouring.medians.get(tile.names.get(boxes.site_id[index] ?? 0) ?? '');
      if (median === undefined || (boxes.flags[index] ?? 0) & INCOMPLETE) return null;
      const ratio = (boxes.longest[index] ?? 0) / Math.max(1, median);
      const step = SLOWNESS_STEPS.findIndex((least) => ratio < least);
      return heat.at(step) ?? null;
    };
    return { of, extent: null };
  }

  if (colouring.by === 'counter') {
    const extent = counterExtent(tile);
    // Counts run over many powers of ten. With IPC it is the low values that are bad.
    const scale = colouring.counter === 'ipc' ? (value: number) => -value : Math.log1p;
    const ends = [scale(extent?.low ?? 0), scale(extent?.high ?? 0)];
    const coolest = Math.min(...ends);
    const stride = (Math.max(...ends) - coolest) / heat.length || 1;
    const of = (boxes: TrackBoxes, index: number) => {
      const value = boxes.counter?.[index] ?? null;
      if (value === null) return null;
      return heat[Math.min(heat.length - 1, Math.floor((scale(value) - coolest) / stride))] ?? null;
    };
    return { of, extent };
  }

  const bySite = new Map([...tile.names].map(([id, name]) => [id, nameColour(name, theme)]));
  return { of: (boxes, index) => bySite.get(boxes.site_id[index] ?? 0) ?? null, extent: null };
}
