// SPDX-License-Identifier: MIT
// Paints what has a beginning and an end: zones, waits, sampled stacks and other spans.
import { INCOMPLETE, type TrackBoxes, UNFINISHED } from '../../api/types';
import { STACK_COLOURS } from '../../colours';
import { formatAmount, formatCount } from '../../quantities';
import type { Shading } from '../colouring';
import type { Lane, Row } from '../layout';
import { MARK_PIXELS, type Wide, fillBoxes } from './boxes';
import { type Frame, type LanePainter, eachBox, nameOf } from './frame';

const LABEL_PIXELS = 22;
const LABEL_PADDING = 4;

/** Hatches a span whose ends are not both known, and frays the end that is still open. */
export function markIncomplete(
  { surface }: Frame,
  span: Wide,
  height: number,
  flags: number,
): void {
  const { left, right, top } = span;
  surface.fill(surface.hatching(surface.inks.surface), left, top, right - left, height, 0.35);
  if (!(flags & UNFINISHED)) return;
  const { context } = surface;
  const tooth = Math.min(5, right - left);
  context.beginPath();
  context.moveTo(right + 1, top);
  for (let i = 0; i <= 4; i++) context.lineTo(right - (i % 2 ? 0 : tooth), top + (height * i) / 4);
  context.lineTo(right + 1, top + height);
  context.fillStyle = surface.inks.surface;
  context.fill();
}

/** Without it, a summary would pass for one long call. */
function summaryText({ tile, unit }: Frame, boxes: TrackBoxes, index: number): string {
  const count = formatCount(boxes.count[index] ?? 0);
  const longest = formatAmount(unit, boxes.longest[index] ?? 0);
  return `${count} merged · the longest is ${nameOf(tile, boxes, index)}, ${longest}`;
}

function label(frame: Frame, lane: Lane, boxes: TrackBoxes, spans: Wide[]): void {
  const { surface } = frame;
  const ink = surface.inks['on-zone'];
  for (const span of spans) {
    const { index } = span;
    const count = boxes.count[index] ?? 1;
    const flags = count > 1 ? 0 : (boxes.flags[index] ?? 0);
    if (flags & INCOMPLETE) markIncomplete(frame, span, lane.levelHeight - 1, flags);

    let x = Math.max(0, span.left) + LABEL_PADDING;
    let end = Math.min(surface.width, span.right) - LABEL_PADDING / 2;
    if (end - x < LABEL_PIXELS) continue;
    const middle = span.top + lane.levelHeight / 2;
    if (count > 1) {
      surface.write(summaryText(frame, boxes, index), ink, x, middle, end - x);
      continue;
    }
    x += surface.write(nameOf(frame.tile, boxes, index), ink, x, middle, end - x) + 7;
    // Samples tell too little to give a function's call a duration.
    if (end - x < LABEL_PIXELS || lane.track.look === 'stacks') continue;

    surface.context.globalAlpha = 0.78;
    const text = boxes.text?.[index];
    const length = formatAmount(frame.unit, boxes.longest[index] ?? 0);
    const note = flags & UNFINISHED ? 'unfinished' : flags & INCOMPLETE ? 'incomplete' : length;
    const noteWidth = surface.widthOf(note) + (flags ? 8 : LABEL_PADDING);
    if (end - x > noteWidth + (text ? 120 : 0)) {
      end -= noteWidth;
      surface.write(note, ink, end, middle);
    }
    if (text) surface.write(text, ink, x, middle, end - x - LABEL_PADDING);
    surface.context.globalAlpha = 1;
  }
}

function paintLabelled(frame: Frame, lane: Lane, boxes: TrackBoxes, shading: Shading): void {
  const wide = fillBoxes(frame, lane, boxes, shading, LABEL_PIXELS);
  frame.onTop.push(() => label(frame, lane, boxes, wide));
}

export const paintZones: LanePainter = (frame, lane, boxes) =>
  paintLabelled(frame, lane, boxes, frame.shadings.zones);

export const paintNamedSpans: LanePainter = (frame, lane, boxes) =>
  paintLabelled(frame, lane, boxes, frame.shadings.byName);

export const paintStacks: LanePainter = (frame, lane, boxes) => {
  const palette = STACK_COLOURS[frame.theme];
  const shadeOf: Shading['shadeOf'] = (of, index) =>
    frame.shadings.byName.shadeOf(of, index) % palette.length;
  paintLabelled(frame, lane, boxes, { palette, shadeOf });
};

export const paintWaits: LanePainter = (frame, lane, boxes) =>
  paintLabelled(frame, lane, boxes, plain(frame.surface.inks.unmeasured));

/** A veil over a fiber's zones, for the time in which they were open but did not run. */
function veilSuspensions(frame: Frame, boxes: TrackBoxes, row: Row): void {
  const { surface } = frame;
  const top = row.top - frame.scrollTop;
  eachBox(frame, surface.width, boxes, (index, from, to) => {
    const [left, right] = [surface.clip(from), surface.clip(to)];
    const isOne = boxes.count[index] === 1 && right - left >= MARK_PIXELS;
    if (isOne && nameOf(frame.tile, boxes, index) === 'suspended')
      surface.fill(surface.inks.surface, left, top, right - left, row.height - 1, 0.55);
  });
}

export const paintStates: LanePainter = (frame, lane, boxes, row) => {
  const { running, preempted, blocked } = frame.surface.inks;
  const shadeOf = (of: TrackBoxes, index: number) => {
    const state = nameOf(frame.tile, of, index);
    return state === 'running' ? 0 : state === 'preempted' ? 1 : 2;
  };
  const thinner = { ...lane, levelHeight: lane.levelHeight - 1 };
  fillBoxes(frame, thinner, boxes, { palette: [running, preempted, blocked], shadeOf });
  if (lane.track.kind === 'fiber_state')
    frame.onTop.unshift(() => veilSuspensions(frame, boxes, row));
};

function plain(colour: string): Shading {
  return { palette: [colour], shadeOf: () => 0 };
}

export const paintLockHolds: LanePainter = (frame, lane, boxes) => {
  fillBoxes(frame, lane, boxes, plain(frame.surface.inks.accent));
};

export const paintLockWaits: LanePainter = (frame, lane, boxes, row) => {
  const { surface } = frame;
  const { inks } = surface;
  const wide = fillBoxes(frame, lane, boxes, plain(inks.danger), MARK_PIXELS);
  const mark = ({ index, left, right, top }: Wide) => {
    // A veil over the thread's zones shows which of them were only waiting.
    const rowTop = row.top - frame.scrollTop;
    surface.fill(surface.hatching(inks.danger), left, rowTop, right - left, top - rowTop, 0.22);
    const x = Math.max(0, left) + LABEL_PADDING;
    const room = Math.min(surface.width, right) - x - 2;
    const length = formatAmount(frame.unit, boxes.longest[index] ?? 0);
    const soFar = (boxes.flags[index] ?? 0) & UNFINISHED ? ' so far' : '';
    const text = `waits for ${nameOf(frame.tile, boxes, index)} · ${length}${soFar}`;
    if (room >= LABEL_PIXELS)
      surface.write(text, inks['on-danger'], x, top + lane.levelHeight / 2, room);
  };
  frame.onTop.push(() => wide.filter(({ index }) => boxes.count[index] === 1).forEach(mark));
};
