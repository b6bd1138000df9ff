// SPDX-License-Identifier: MIT
// Paints the main picture: the rows, and over them the selection.
import type { Call, PathStep, SavedRange } from '../../api/answers';
import { extentOf } from '../../state/places';
import type { Ticks } from '../../time/ticks';
import type { TimeRange, Viewport } from '../../time/viewport';
import { type Layout, type Row, bandOf } from '../layout';
import type { Look } from '../looks';
import { type Frame, type LanePainter, xOf } from './frame';
import { paintFrames, paintGaps, paintMarks } from './marks';
import { paintPlot } from './plot';
import {
  paintLockHolds,
  paintLockWaits,
  paintNamedSpans,
  paintStacks,
  paintStates,
  paintWaits,
  paintZones,
} from './spans';
import type { Surface } from './surface';

const LEAST_NOTE_PIXELS = 120;

const PAINTERS: Record<Look, LanePainter> = {
  states: paintStates,
  marks: paintMarks,
  calls: paintZones,
  runs: paintNamedSpans,
  runsWithCalls: paintNamedSpans,
  holds: paintLockHolds,
  contention: paintLockWaits,
  waits: paintWaits,
  boxes: paintNamedSpans,
  slivers: paintNamedSpans,
  stacks: paintStacks,
  bars: paintFrames,
  plot: paintPlot,
  // Over the boxes, but under the labels of the zones that go on through the gap.
  overlay: (frame, ...rest) => frame.onTop.unshift(() => paintGaps(frame, ...rest)),
};

export interface Sight {
  surface: Surface;
  view: Viewport;
  layout: Layout;
  scrollTop: number;
}

export function paintBackdrop(
  { surface, view, scrollTop }: Sight,
  rows: Row[],
  ticks: Ticks,
): void {
  const { inks, width, height } = surface;
  for (const { time } of ticks.marks) surface.fill(inks.grid, xOf(view, width, time), 0, 1, height);
  for (const row of rows) {
    const top = row.top - scrollTop;
    if (row.role !== 'track') surface.fill(inks['surface-raised'], 0, top, width, row.height);
    surface.fill(inks.border, 0, top + row.height - 1, width, 1);
  }
}

export function paintRows(frame: Frame, rows: Row[]): void {
  for (const row of rows) {
    for (const lane of row.lanes) {
      const boxes = frame.tile.tracks.get(lane.track.id);
      if (boxes) PAINTERS[lane.track.look](frame, lane, boxes, row);
    }
  }
  frame.lines.paint();
  for (const paint of frame.onTop) paint();
}

/** Marks the times of which retention has kept only summaries and the slowest calls. */
export function paintThinnedTime(sight: Sight, detailFrom: bigint, saved: SavedRange[]): void {
  let from = 0n;
  for (const kept of saved) {
    if (BigInt(kept.from) >= detailFrom) break;
    paintThinned(sight, { from, to: BigInt(kept.from) });
    from = BigInt(kept.to);
  }
  paintThinned(sight, { from, to: detailFrom });
}

function paintThinned({ surface, view }: Sight, { from, to }: TimeRange): void {
  const { inks, width, height } = surface;
  const left = surface.clip(xOf(view, width, from));
  const right = surface.clip(xOf(view, width, to));
  if (right <= Math.max(0, left)) return;
  surface.fill(inks['text-muted'], left, 0, right - left, height, 0.14);
  surface.fill(inks['text-muted'], right, 0, 1, height);
  const text = 'Older detail was dropped: summaries and the slowest calls remain';
  const x = Math.max(0, left) + 8;
  const room = right - x - 8;
  if (room < LEAST_NOTE_PIXELS) return;
  surface.fill(
    inks.surface,
    x - 4,
    height - 22,
    Math.min(room, surface.widthOf(text)) + 8,
    18,
    0.9,
  );
  surface.write(text, inks['text-muted'], x, height - 13, room);
}

export function paintRange(surface: Surface, view: Viewport, { from, to }: TimeRange): void {
  const { inks, width, height } = surface;
  const left = surface.clip(xOf(view, width, from));
  const right = surface.clip(xOf(view, width, to));
  surface.fill(inks.accent, left, 0, right - left, height, 0.12);
  for (const x of [left, right]) surface.fill(inks.accent, x, 0, 1, height);
}

function placeOf({ surface, view, layout, scrollTop }: Sight, call: Call) {
  const band = bandOf(layout, call.track_id, call.depth);
  if (!band) return null;
  const { from, to } = extentOf(call);
  const left = surface.clip(xOf(view, surface.width, from));
  const right = Math.max(left + 2, surface.clip(xOf(view, surface.width, to)));
  return { left, right, top: band.top - scrollTop, height: band.height - 1 };
}

export function paintOutline(sight: Sight, call: Call, colour: string, lineWidth: number): void {
  const place = placeOf(sight, call);
  if (!place) return;
  const { context } = sight.surface;
  const left = sight.surface.snap(place.left);
  context.strokeStyle = colour;
  context.lineWidth = lineWidth;
  const right = sight.surface.snap(place.right);
  const bottom = place.top + place.height;
  context.beginPath();
  context.moveTo(right, place.top);
  context.lineTo(left, place.top);
  context.lineTo(left, bottom);
  context.lineTo(right, bottom);
  if (!call.unfinished) context.closePath();
  context.stroke();
}

/** An arrow from a wait for a lock to the zone that held it. */
export function paintArrow(sight: Sight, wait: Call, holder: Call, shift: number): void {
  const from = placeOf(sight, wait);
  const to = placeOf(sight, holder);
  if (!from || !to) return;
  const { context, inks } = sight.surface;
  // Right of the middle, it seldom crosses a label.
  const x = 0.35 * Math.max(from.left, to.left) + 0.65 * Math.min(from.right, to.right) - shift;
  const direction = to.top > from.top ? 1 : -1;
  const tail = from.top + (direction > 0 ? from.height : 0);
  const tip = to.top + (direction > 0 ? 0 : to.height);

  paintOutline(sight, holder, inks.danger, 2);
  const arrow = new Path2D();
  const neck = tip - 8 * direction;
  arrow.moveTo(x, tip);
  const corners = [
    [5, neck],
    [1, neck],
    [1, tail],
    [-1, tail],
    [-1, neck],
    [-5, neck],
  ] as const;
  for (const [across, y] of corners) arrow.lineTo(x + across, y);
  arrow.closePath();
  // The rim sets it off from the red boxes that it crosses.
  context.strokeStyle = inks.surface;
  context.stroke(arrow);
  context.fillStyle = inks.danger;
  context.fill(arrow);
}

/** A line along the foot of each hop's thread, which steps across to the next hop's. */
export function paintCriticalPath(
  sight: Sight,
  hops: PathStep[],
  picked: PathStep | undefined,
): void {
  const { surface, view, layout, scrollTop } = sight;
  const { context, inks, width } = surface;
  const rows = new Map(layout.rows.map((row) => [row.key, row]));
  let reached: { time: bigint; y: number } | null = null;

  const [line, crossings] = [new Path2D(), new Path2D()];
  for (const hop of hops) {
    const row = rows.get(`t${hop.thread_id ?? ''}`);
    if (!row) continue;
    const { from, to } = extentOf(hop);
    const [left = 0, right = 0] = [from, to].map((time) => surface.clip(xOf(view, width, time)));
    const top = row.top - scrollTop;
    surface.fill(inks.path, left, top, right - left, row.height - 1, hop === picked ? 0.22 : 0.08);
    const y = top + row.height - 2.5;
    if (reached?.time === from) {
      crossings.moveTo(left, reached.y);
      crossings.lineTo(left, y);
    }
    line.moveTo(left, y);
    line.lineTo(right, y);
    reached = { time: to, y };
  }
  context.strokeStyle = inks.path;
  context.lineWidth = 2.5;
  context.stroke(line);
  // These run through the boxes' labels, which must stay legible.
  context.lineWidth = 1.5;
  context.globalAlpha = 0.5;
  context.stroke(crossings);
  context.globalAlpha = 1;
}
