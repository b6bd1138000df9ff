// SPDX-License-Identifier: MIT
// Paints a plot as steps, with a band wherever one pixel stands for several values.
import type { TrackBoxes } from '../../api/types';
import { formatCount, formatNumber, formatSize } from '../../quantities';
import type { Drawn } from '../layout';
import type { LanePainter } from './frame';

/** Values that differ by less than this share of their size would look flat if drawn from 0. */
const NARROW_RANGE = 0.2;

/** A value of the column that boxes sum up. It is rounded unless `exact`. */
export function formatValue(track: Drawn, value: number | null, exact: boolean): string {
  const given = track.unit ?? track.described.unit ?? '';
  const inBytes = track.group_name === 'memory' || given === 'bytes';
  const unit = inBytes ? 'B' : given;
  if (value === null) return 'not a finite number';
  if (!exact) return inBytes ? formatSize(value) : `${formatNumber(value)} ${unit}`.trim();
  const digits = Number.isSafeInteger(value) ? formatCount(value) : +value.toPrecision(15);
  return `${digits} ${unit}`.trim();
}

/** The value at an offset into the tile: that of the last box to start by then. */
export function plotIndexAt(boxes: TrackBoxes, offset: number): number {
  let index = -1;
  while ((boxes.start[index + 1] ?? Infinity) <= offset) index++;
  return index;
}

export const paintPlot: LanePainter = (frame, lane, boxes) => {
  const { surface, origin, scale } = frame;
  const { context, inks } = surface;
  const first = plotIndexAt(boxes, -origin / scale);
  const last = plotIndexAt(boxes, (surface.width - origin) / scale);
  const entering = (first < 0 ? boxes.before : boxes.last?.[first]) ?? null;

  let low = entering ?? Infinity;
  let high = entering ?? -Infinity;
  for (let index = first + 1; index <= last; index++) {
    low = Math.min(low, boxes.low?.[index] ?? low);
    high = Math.max(high, boxes.high?.[index] ?? high);
  }
  if (low > high) return;

  // Memory always wavers a little, and that must not look like a leak.
  const isNarrow =
    lane.track.group_name !== 'memory' &&
    low < high &&
    high - low < NARROW_RANGE * Math.max(high, -low);
  const floor = isNarrow ? low : Math.min(0, low);
  const top = lane.top - frame.scrollTop + 2;
  const bottom = lane.top - frame.scrollTop + lane.levelHeight - 1;
  const yOf = (value: number) => bottom - ((value - floor) / (high - floor || 1)) * (bottom - top);
  const xAt = (index: number) => surface.clip(origin + (boxes.start[index] ?? 0) * scale);

  const line = new Path2D();
  const bands = new Path2D();
  const startX = entering === null ? xAt(first + 1) : surface.clip(Math.min(origin, 0));
  let y = yOf(entering ?? boxes.last?.[first + 1] ?? floor);
  line.moveTo(startX, y);
  for (let index = first + 1; index <= last; index++) {
    const x = xAt(index);
    line.lineTo(x, y);
    y = yOf(boxes.last?.[index] ?? floor);
    line.lineTo(x, y);
    const peak = yOf(boxes.high?.[index] ?? floor);
    const spread = yOf(boxes.low?.[index] ?? floor) - peak;
    if (spread >= 1) bands.rect(x, peak, Math.max(1, (boxes.length[index] ?? 0) * scale), spread);
  }
  const tileEndX = origin + Number(frame.tile.to - frame.tile.from) * scale;
  const endX = surface.clip(Math.min(frame.endX, tileEndX));
  line.lineTo(endX, y);

  context.strokeStyle = context.fillStyle = lane.track.colour ?? inks.accent;
  context.lineWidth = 1.25;
  context.stroke(line);
  line.lineTo(endX, bottom);
  line.lineTo(startX, bottom);
  context.globalAlpha = 0.16;
  context.fill(line);
  context.globalAlpha = 0.55;
  context.fill(bands);
  context.globalAlpha = 1;

  const writeScale = (value: number, middle: number) => {
    const text = formatValue(lane.track, value, isNarrow);
    surface.fill(inks.surface, 2, middle - 7, surface.widthOf(text) + 6, 14, 0.8);
    surface.write(text, inks['text-muted'], 5, middle);
  };
  writeScale(high, top + 6);
  if (floor !== 0 && floor !== high) writeScale(floor, bottom - 6);
};
