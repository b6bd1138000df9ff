// SPDX-License-Identifier: MIT
// Fills the boxes of one lane. Nearly all of a dense picture's time goes here.
import type { TrackBoxes } from '../../api/types';
import type { Shading } from '../colouring';
import { type Lane, levelOf } from '../layout';
import { boxesNear } from '../runs';
import type { Frame } from './frame';
import type { Pixels } from './scanlines';

/** The least width at which a box has room for hatching. */
export const MARK_PIXELS = 6;
/** Only where retention has dropped the detail do several spans share so wide a box. */
const SUMMARY_PIXELS = 100;
/** A box may be painted this much wider than it is. */
const SPILL_PIXELS = 3;

export interface Wide {
  index: number;
  left: number;
  right: number;
  top: number;
}

type Bounds = [first: number, stop: number];

/** It has few branches, since a browser compiles a hot function again when one is first taken. */
function fillLine(
  frame: Frame,
  line: number,
  boxes: TrackBoxes,
  [first, stop]: Bounds,
  shading: Shading & Pixels,
): void {
  const { origin, scale, lines } = frame;
  const { start, length, count, busy, longest, longest_offset: offset } = boxes;
  const { shadeOf, heat, solid, pale } = shading;
  const [leastWidth, leastBusy, rankStep] = heat ? [2, 0, 1] : [0, 0.5, 0];

  for (let index = first; index < stop; index++) {
    const extent = length[index] ?? 0;
    const left = origin + (start[index] ?? 0) * scale;
    const width = extent * scale;
    const shade = shadeOf(boxes, index) + 1;
    const rank = 1 + rankStep * shade;
    if ((busy[index] ?? 0) >= leastBusy * extent) {
      const seam = +(count[index] === 1) & +(width > 4);
      lines.fill(line, left, left + Math.max(leastWidth, width - seam), solid[shade] ?? 0, rank);
    } else {
      // Mostly idle, so it is pale, with its longest span where that really was.
      lines.fill(line, left, left + width, pale[shade] ?? 0, 0);
      const at = left + (offset[index] ?? 0) * scale;
      const size = (longest[index] ?? 0) * scale;
      if (size >= 0.5) lines.fill(line, at, at + size, solid[shade] ?? 0, rank);
    }
  }
}

function findWide(
  frame: Frame,
  boxes: TrackBoxes,
  [first, stop]: Bounds,
  leastWidth: number,
  top: number,
): Wide[] {
  const { surface, origin, scale } = frame;
  const wide: Wide[] = [];
  for (let index = first; index < stop; index++) {
    const from = origin + (boxes.start[index] ?? 0) * scale;
    const left = surface.clip(from);
    const right = surface.clip(from + (boxes.length[index] ?? 0) * scale);
    const least =
      boxes.count[index] !== 1 ? SUMMARY_PIXELS : boxes.flags[index] ? MARK_PIXELS : leastWidth;
    if (right - left >= least) wide.push({ index, left, right: right - 1, top });
  }
  return wide;
}

/** Returns the boxes on screen that have room for more: `leastWidth` for a plain span. */
export function fillBoxes(
  frame: Frame,
  lane: Lane,
  boxes: TrackBoxes,
  shading: Shading,
  leastWidth?: number,
): Wide[] {
  const { surface, origin, scale, lines } = frame;
  const height = lane.levelHeight - 1;
  const brush = { ...shading, ...lines.pixelsOf([surface.inks.unmeasured, ...shading.palette]) };
  const timeAt = (x: number) => (x - origin) / scale;
  const { left, right } = lines.open;

  return (frame.tile.runs.get(boxes.id) ?? []).flatMap((run) => {
    const level = levelOf(lane, run.depth);
    const top = lane.top + level * lane.levelHeight - frame.scrollTop;
    const line = level < 0 ? -1 : lines.lineAt(top, height);
    if (line < 0) return [];
    const open = boxesNear(boxes, run, timeAt(left - SPILL_PIXELS), timeAt(right + SPILL_PIXELS));
    fillLine(frame, line, boxes, open, brush);

    const hasWide =
      run.longestSingle * scale >= MARK_PIXELS || run.longestBox * scale >= SUMMARY_PIXELS;
    if (!leastWidth || height <= 8 || !hasWide) return [];
    return findWide(
      frame,
      boxes,
      boxesNear(boxes, run, timeAt(0), timeAt(surface.width)),
      leastWidth,
      top,
    );
  });
}
