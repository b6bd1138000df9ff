// SPDX-License-Identifier: MIT
// Finds a track's boxes by their time, so that a picture need not look at all of a tile.
import type { TrackBoxes } from '../api/types';

/** The boxes at one depth, from `first` and before `stop`, in the order of their ends. */
export interface Run {
  depth: number;
  first: number;
  stop: number;
  longestBox: number;
  /** Of the boxes that stand for one span. */
  longestSingle: number;
}

type Columns = Pick<TrackBoxes, 'start' | 'length' | 'depth' | 'count'>;

function runFrom({ length, depth, count }: Columns, first: number): Run {
  const own = depth[first] ?? 0;
  let [stop, longestBox, longestSingle] = [first, 0, 0];
  for (; stop < depth.length && depth[stop] === own; stop++) {
    const extent = length[stop] ?? 0;
    longestBox = Math.max(longestBox, extent);
    longestSingle = Math.max(longestSingle, count[stop] === 1 ? extent : 0);
  }
  return { depth: own, first, stop, longestBox, longestSingle };
}

export function runsOf(boxes: Columns): Run[] {
  const runs: Run[] = [];
  for (let first = 0; first < boxes.depth.length; first = runs.at(-1)?.stop ?? Infinity)
    runs.push(runFrom(boxes, first));
  return runs;
}

function firstEndingFrom({ start, length }: Columns, run: Run, time: number): number {
  let [low, high] = [run.first, run.stop];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((start[middle] ?? 0) + (length[middle] ?? 0) < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Bounds that hold every box of the run that touches the time from `from` to `to`. */
export function boxesNear(
  boxes: Columns,
  run: Run,
  from: number,
  to: number,
): [first: number, stop: number] {
  return [firstEndingFrom(boxes, run, from), firstEndingFrom(boxes, run, to + run.longestBox + 1)];
}
