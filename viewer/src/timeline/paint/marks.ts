// SPDX-License-Identifier: MIT
// Paints points such as messages, and frames and gaps.
import { INCOMPLETE, type TrackBoxes } from '../../api/types';
import { HEAT, cssColour } from '../../colours';
import { countOf, formatAmount } from '../../quantities';
import { kindTitle } from '../../ui/kinds';
import { type LanePainter, eachBox, nameOf } from './frame';
import { markIncomplete } from './spans';

const LATE_FRAME_RATIO = 1.25;

/** A message is named for its format, which its text repeats. */
export function pointText({ kind }: { kind: string }, name: string, text?: string | null): string {
  return !text ? name : kind === 'message' ? text : `${name} ${text}`;
}

export const paintMarks: LanePainter = (frame, lane, boxes) => {
  const { surface } = frame;
  const { context, inks } = surface;
  const top = lane.top - frame.scrollTop;
  const marks: { index: number; x: number }[] = [];
  eachBox(frame, surface.width, boxes, (index, x) => marks.push({ index, x }));

  const byColour = new Map<number | undefined, Path2D>();
  for (const { index, x } of marks) {
    const rgb = frame.tile.colours.get(boxes.site_id[index] ?? 0);
    const path = byColour.get(rgb) ?? new Path2D();
    byColour.set(rgb, path);
    path.moveTo(x - 4, top + 4);
    path.lineTo(x + 4, top + 4);
    path.lineTo(x, top + 11);
  }
  for (const [rgb, path] of byColour) {
    context.fillStyle = rgb ? cssColour(rgb) : inks.accent;
    context.fill(path);
  }

  marks.forEach(({ index, x }, order) => {
    const room = (marks[order + 1]?.x ?? surface.width) - x - 16;
    if (room < 40) return;
    const count = boxes.count[index] ?? 1;
    const text =
      count > 1
        ? countOf(count, kindTitle(lane.track.kind).toLowerCase())
        : pointText(lane.track, nameOf(frame.tile, boxes, index), boxes.text?.[index]);
    surface.write(text, inks['text-muted'], x + 8, top + 7, room);
  });
};

const usualFrames = new WeakMap<TrackBoxes, number>();

function usualFrame(boxes: TrackBoxes): number {
  let usual = usualFrames.get(boxes);
  if (usual === undefined) {
    const means = Float64Array.from(boxes.busy, (busy, i) => busy / (boxes.count[i] ?? 1))
      .filter((_, i) => !boxes.flags[i])
      .sort();
    usual = means[(means.length - 1) >> 1] ?? 1;
    usualFrames.set(boxes, usual);
  }
  return usual;
}

/**
 * A bar for each frame, as high as it was long. Half the lane is the budget, or else a usual frame.
 * One across a pause has no known length.
 */
export const paintFrames: LanePainter = (frame, lane, boxes) => {
  const { surface } = frame;
  const budget = lane.track.budget_ns;
  const usual = budget ?? usualFrame(boxes);
  const heat = HEAT[frame.theme];
  const bottom = lane.top + lane.levelHeight - frame.scrollTop;

  const labels: { index: number; x: number; room: number }[] = [];

  eachBox(frame, surface.width, boxes, (index, left, right) => {
    const flags = boxes.flags[index] ?? 0;
    const ratio = flags & INCOMPLETE ? 1 : (boxes.longest[index] ?? 0) / Math.max(1, usual);
    const height = Math.round(lane.levelHeight * Math.max(0.1, Math.min(1, ratio / 2)));
    const isLate = budget === null ? ratio >= LATE_FRAME_RATIO : ratio > 1;
    const colour = heat[isLate ? 3 : 0] ?? '';
    const width = right - left > 3 ? right - left - 1 : Math.max(1, right - left);
    surface.fill(colour, left, bottom - height, width, height);
    if (flags) markIncomplete(frame, { index, left, right, top: bottom - height }, height, flags);
    const x = Math.max(0, left) + 4;
    if (right - x > 48 && height > 12) labels.push({ index, x, room: right - x - 2 });
  });

  for (const { index, x, room } of labels) {
    const length = formatAmount(frame.unit, boxes.longest[index] ?? 0);
    const text = boxes.flags[index] ? 'incomplete' : length;
    surface.write(text, surface.inks['on-zone'], x, bottom - 7, room);
  }
  if (budget === null) return;
  const line = bottom - lane.levelHeight / 2;
  const text = `budget ${formatAmount(frame.unit, budget)}`;
  const textWidth = surface.widthOf(text);
  surface.fill(surface.inks.danger, 0, line, surface.width, 1);
  surface.fill(surface.inks.surface, 0, line - 14, textWidth + 8, 14, 0.85);
  surface.write(text, surface.inks.danger, 4, line - 7);
};

export function gapText(boxes: TrackBoxes, index: number): string {
  const lost = boxes.high?.[index];
  if (boxes.count[index] !== 1) return countOf(boxes.count[index] ?? 0, 'gap');
  return lost ? `${countOf(lost, 'event')} lost` : 'nothing recorded';
}

export const paintGaps: LanePainter = (frame, _lane, boxes, row) => {
  const { surface } = frame;
  const { inks } = surface;
  const top = row.top - frame.scrollTop;
  eachBox(frame, surface.width, boxes, (index, left, right) => {
    const width = Math.max(2, right - left);
    surface.fill(inks.surface, left, top, width, row.height - 1, 0.6);
    surface.fill(surface.hatching(inks.warning), left, top, width, row.height - 1, 0.45);
    surface.fill(inks.warning, left, top, width, 2);

    const text = `${nameOf(frame.tile, boxes, index)}: ${gapText(boxes, index)}`;
    const textWidth = surface.widthOf(text);
    if (width < textWidth + 24) return;
    const x = left + (width - textWidth) / 2;
    surface.fill(inks.surface, x - 6, top + row.height / 2 - 9, textWidth + 12, 18);
    surface.write(text, inks.text, x, top + row.height / 2);
  });
};
