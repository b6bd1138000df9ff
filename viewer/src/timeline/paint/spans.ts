// SPDX-License-Identifier: MIT
// Paints what has a beginning and an end: zones, async spans, allocations and thread states.
import { INCOMPLETE, type TrackBoxes, UNFINISHED } from '../../api/types';
import { HEAT, nameColour } from '../../colours';
import { formatAmount } from '../../quantities';
import { type Lane, levelOf } from '../layout';
import { type Frame, type LanePainter, eachBox, nameOf } from './frame';

const LABEL_PIXELS = 22;
const LABEL_PADDING = 4;
const MARK_PIXELS = 6;

interface Wide {
  index: number;
  left: number;
  right: number;
  top: number;
}

/** Fills a lane's boxes, and returns the single spans that have room for more. */
function fillBoxes(
  frame: Frame,
  lane: Lane,
  boxes: TrackBoxes,
  colourOf: (index: number) => string,
  { heat = false, leastWidth = LABEL_PIXELS } = {},
): Wide[] {
  const { surface, scale, lines } = frame;
  const height = lane.levelHeight - 1;
  const topOf = (level: number) => lane.top + level * lane.levelHeight - frame.scrollTop;
  const lineOfLevel: number[] = [];
  const wide: Wide[] = [];
  let colour = '';
  let pixels = { solid: 0, pale: 0 };
  let rank = 0;

  eachBox(frame, surface.width, boxes, (index, left, right) => {
    const level = levelOf(lane, boxes.depth[index] ?? 0);
    const line = level < 0 ? -1 : (lineOfLevel[level] ??= lines.add(topOf(level), height));
    if (line < 0) return;

    const next = colourOf(index);
    if (next !== colour) {
      colour = next;
      pixels = lines.pixelsOf(colour);
      rank = heat ? 2 + HEAT[frame.theme].indexOf(colour) : 1;
    }
    const width = right - left;
    const single = boxes.count[index] === 1;
    const end = single && width > 4 ? right - 1 : heat ? Math.max(right, left + 2) : right;
    if (single || heat || 2 * (boxes.busy[index] ?? 0) >= (boxes.length[index] ?? 0)) {
      lines.fill(line, left, end, pixels.solid, rank);
    } else {
      // Mostly idle, so it is pale, with its longest span where that really was.
      lines.fill(line, left, right, pixels.pale, 0);
      const longest = (boxes.longest[index] ?? 0) * scale;
      const at = left + (boxes.longest_offset[index] ?? 0) * scale;
      if (longest >= 0.5) lines.fill(line, at, at + longest, pixels.solid, rank);
    }
    if (single && height > 8 && width >= (boxes.flags[index] ? MARK_PIXELS : leastWidth))
      wide.push({ index, left, right: end, top: topOf(level) });
  });
  return wide;
}

/** Hatches a span whose ends are not both known, and frays the end that is still open. */
function markIncomplete({ surface }: Frame, span: Wide, height: number, flags: number): void {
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

function label(frame: Frame, lane: Lane, boxes: TrackBoxes, spans: Wide[]): void {
  const { surface } = frame;
  const ink = surface.inks['on-zone'];
  for (const span of spans) {
    const { index } = span;
    const flags = boxes.flags[index] ?? 0;
    if (flags & INCOMPLETE) markIncomplete(frame, span, lane.levelHeight - 1, flags);

    let x = Math.max(0, span.left) + LABEL_PADDING;
    let end = Math.min(surface.width, span.right) - LABEL_PADDING / 2;
    if (end - x < LABEL_PIXELS) continue;
    const middle = span.top + lane.levelHeight / 2;
    x += surface.write(nameOf(frame.tile, boxes, index), ink, x, middle, end - x) + 7;
    if (end - x < LABEL_PIXELS) continue;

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

function byName(frame: Frame, boxes: TrackBoxes): (index: number) => string {
  const known = new Map<number | undefined, string>();
  return (index) => {
    let colour = known.get(boxes.site_id[index]);
    if (!colour) {
      colour = nameColour(nameOf(frame.tile, boxes, index), frame.theme);
      known.set(boxes.site_id[index], colour);
    }
    return colour;
  };
}

export const paintZones: LanePainter = (frame, lane, boxes) => {
  const colourOf = (index: number) =>
    frame.colours.of(boxes, index) ?? frame.surface.inks.unmeasured;
  const wide = fillBoxes(frame, lane, boxes, colourOf, { heat: frame.heat });
  frame.onTop.push(() => label(frame, lane, boxes, wide));
};

export const paintNamedSpans: LanePainter = (frame, lane, boxes) => {
  const wide = fillBoxes(frame, lane, boxes, byName(frame, boxes));
  frame.onTop.push(() => label(frame, lane, boxes, wide));
};

export const paintStates: LanePainter = (frame, lane, boxes) => {
  const { inks } = frame.surface;
  fillBoxes(frame, { ...lane, levelHeight: lane.levelHeight - 1 }, boxes, (index) => {
    const state = nameOf(frame.tile, boxes, index);
    return state === 'running'
      ? inks.running
      : state === 'preempted'
        ? inks.preempted
        : inks.blocked;
  });
};

export const paintLockHolds: LanePainter = (frame, lane, boxes) => {
  fillBoxes(frame, lane, boxes, () => frame.surface.inks.accent);
};

export const paintLockWaits: LanePainter = (frame, lane, boxes, row) => {
  const { surface } = frame;
  const { inks } = surface;
  const wide = fillBoxes(frame, lane, boxes, () => inks.danger, { leastWidth: MARK_PIXELS });
  const mark = ({ index, left, right, top }: Wide) => {
    // A veil over the thread's zones shows which of them were only waiting.
    const rowTop = row.top - frame.scrollTop;
    surface.fill(surface.hatching(inks.danger), left, rowTop, right - left, top - rowTop, 0.22);
    const x = Math.max(0, left) + LABEL_PADDING;
    const room = Math.min(surface.width, right) - x - 2;
    const length = formatAmount(frame.unit, boxes.longest[index] ?? 0);
    const text = `waits for ${nameOf(frame.tile, boxes, index)} · ${length}`;
    if (room >= LABEL_PIXELS)
      surface.write(text, inks['on-danger'], x, top + lane.levelHeight / 2, room);
  };
  frame.onTop.push(() => wide.forEach(mark));
};
