// SPDX-License-Identifier: MIT
// Paints a plot as steps, with a band wherever one pixel stands for several values.
import type { Track, TrackBoxes } from '../../api/types';
import { formatNumber, formatSize } from '../../quantities';
import type { LanePainter } from './frame';

export function formatPlotValue(track: Track, value: number | null): string {
  return track.group_name === 'memory' ? formatSize(value) : formatNumber(value);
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

  const floor = Math.min(0, low);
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

  context.strokeStyle = context.fillStyle = inks.accent;
  context.lineWidth = 1.25;
  context.stroke(line);
  line.lineTo(endX, bottom);
  line.lineTo(startX, bottom);
  context.globalAlpha = 0.16;
  context.fill(line);
  context.globalAlpha = 0.55;
  context.fill(bands);
  context.globalAlpha = 1;

  const scaleText = formatPlotValue(lane.track, high);
  surface.fill(inks.surface, 2, top - 1, surface.widthOf(scaleText) + 6, 14, 0.8);
  surface.write(scaleText, inks['text-muted'], 5, top + 6);
};
