// SPDX-License-Identifier: MIT
// Finds what is under the pointer.
import type { TrackBoxes } from '../api/types';
import { type Drawn, type Layout, levelOf, rowsBetween } from './layout';
import { type Projection, eachBox, nameOf } from './paint/frame';
import { plotIndexAt } from './paint/plot';
import type { Tile } from './tiles';

const REACH_PIXELS = 4;
/** A span's id is its track's, shifted by this, plus its ordinal. */
const ORDINAL_BITS = 43n;

export interface Hit {
  track: Drawn;
  boxes: TrackBoxes;
  index: number;
  tileFrom: bigint;
  /** These are of the box's longest span. */
  name: string;
  id: string;
}

function nearest(
  projection: Projection,
  boxes: TrackBoxes,
  x: number,
  accept: (depth: number) => boolean,
): number {
  let best = -1;
  let least = REACH_PIXELS;
  eachBox(projection, x + REACH_PIXELS, boxes, (index, left, right) => {
    const distance = Math.max(left - x, x - right, 0);
    if (distance < least && accept(boxes.depth[index] ?? 0)) [best, least] = [index, distance];
  });
  return best;
}

/** `y` counts from the top of the layout. */
export function hitAt(
  layout: Layout,
  tile: Tile,
  projection: Projection,
  x: number,
  y: number,
): Hit | null {
  for (const lane of rowsBetween(layout, y, y + 0.01)[0]?.lanes ?? []) {
    const { track } = lane;
    const boxes = tile.tracks.get(track.id);
    const level = Math.floor((y - lane.top) / lane.levelHeight);
    const coversRow = track.look === 'overlay';
    const inLane = coversRow || (level >= 0 && level < lane.levels);
    if (!boxes || !inLane) continue;

    const index =
      track.look === 'plot'
        ? plotIndexAt(boxes, (x - projection.origin) / projection.scale)
        : nearest(projection, boxes, x, (at) => coversRow || levelOf(lane, at) === level);
    if (index < 0) continue;
    const owner = boxes.longest_track?.[index];
    const base = owner === undefined ? BigInt(boxes.id_base) : BigInt(owner) << ORDINAL_BITS;
    const id = (base + BigInt(boxes.longest_id[index] ?? 0)).toString();
    return { track, boxes, index, id, tileFrom: tile.from, name: nameOf(tile, boxes, index) };
  }
  return null;
}
