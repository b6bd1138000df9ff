// SPDX-License-Identifier: MIT
// The ways to colour zones on the timeline.
import { INCOMPLETE, type TrackBoxes } from '../api/types';
import { HEAT, NAME_COLOURS, chosenColour, nameShade } from '../colours';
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

const UNMEASURED = -1;

export interface Shading {
  palette: readonly string[];
  /** An index into the palette, or -1 where there is nothing to go by. */
  shadeOf: (boxes: TrackBoxes, index: number) => number;
  /** Whether later colours mean slower or costlier calls, which must stand out however rare. */
  heat?: boolean;
  /** Of the counter's values, which the colours are spread over. */
  extent?: Extent | null;
}

/** An array, since it is read for every box of every picture. */
function bySite<Value>({ names }: Tile, of: (name: string) => Value): Value[] {
  const values: Value[] = [];
  for (const [site, name] of names) values[site] = of(name);
  return values;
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

export function shadingByName(tile: Tile, theme: Theme): Shading {
  const shades = bySite(tile, nameShade);
  const palette = [...NAME_COLOURS[theme]];
  const places = new Map<number, number>();
  for (const [site, rgb] of tile.colours) {
    const place = places.get(rgb) ?? palette.push(chosenColour(rgb, theme)) - 1;
    places.set(rgb, place);
    shades[site] = place;
  }
  return {
    palette,
    shadeOf: (boxes, index) => shades[boxes.site_id[index] ?? 0] ?? UNMEASURED,
  };
}

function shadingBySlowness(tile: Tile, theme: Theme, of: ReadonlyMap<string, number>): Shading {
  const medians = bySite(tile, (name) => of.get(name));
  const shadeOf = (boxes: TrackBoxes, index: number) => {
    const median = medians[boxes.site_id[index] ?? 0];
    if (median === undefined || (boxes.flags[index] ?? 0) & INCOMPLETE) return UNMEASURED;
    const ratio = (boxes.longest[index] ?? 0) / Math.max(1, median);
    let step = 0;
    while (ratio >= (SLOWNESS_STEPS[step] ?? Infinity)) step++;
    return step;
  };
  return { palette: HEAT[theme], shadeOf, heat: true };
}

function shadingByCounter(tile: Tile, theme: Theme, counter: string): Shading {
  const palette = HEAT[theme];
  const extent = counterExtent(tile);
  // Counts run over many powers of ten. With IPC it is the low values that are bad.
  const scale = counter === 'ipc' ? (value: number) => -value : Math.log1p;
  const ends = [scale(extent?.low ?? 0), scale(extent?.high ?? 0)];
  const coolest = Math.min(...ends);
  const stride = (Math.max(...ends) - coolest) / palette.length || 1;
  const shadeOf = (boxes: TrackBoxes, index: number) => {
    const value = boxes.counter?.[index] ?? null;
    if (value === null) return UNMEASURED;
    return Math.min(palette.length - 1, Math.floor((scale(value) - coolest) / stride));
  };
  return { palette, shadeOf, heat: true, extent };
}

export function zoneShading(colouring: Colouring, tile: Tile, theme: Theme): Shading {
  if (colouring.by === 'slowness') return shadingBySlowness(tile, theme, colouring.medians);
  if (colouring.by === 'counter') return shadingByCounter(tile, theme, colouring.counter);
  return shadingByName(tile, theme);
}
