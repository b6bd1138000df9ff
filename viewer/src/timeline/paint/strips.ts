// SPDX-License-Identifier: MIT
// Paints the two strips above the tracks: the overview of the whole trace, and the ruler.
import type { Overview, Unit } from '../../api/types';
import { formatAmount } from '../../quantities';
import type { Ticks } from '../../time/ticks';
import { type TimeRange, type Viewport, rangeOf, viewportOf } from '../../time/viewport';
import { projectionOf, xOf } from './frame';
import type { Surface } from './surface';
import { paintRange } from './tracks';

const OUTLIER_RATIO = 3;

export function paintRuler(
  surface: Surface,
  view: Viewport,
  ticks: Ticks,
  range: TimeRange | null,
  unit: Unit,
): void {
  const { inks, width, height } = surface;
  for (const { time, label } of ticks.marks) {
    const x = xOf(view, width, time);
    surface.fill(inks.border, x, 4, 1, height);
    if (x >= 0 && x + 5 + surface.widthOf(label) < width)
      surface.write(label, inks['text-muted'], x + 5, height / 2);
  }
  if (!range) return;

  paintRange(surface, view, range);
  const left = Math.max(0, xOf(view, width, range.from));
  const right = Math.min(width, xOf(view, width, range.to));
  if (right < left) return;
  const text = formatAmount(unit, Number(range.to - range.from));
  const textWidth = surface.widthOf(text);
  const x = (left + right - textWidth) / 2;
  surface.fill(inks.accent, x - 6, 3, textWidth + 12, height - 6);
  surface.write(text, inks.surface, x, height / 2);
}

export function wholeView(end: bigint): Viewport {
  return viewportOf({ from: 0n, to: end });
}

function paintActivity(surface: Surface, whole: Viewport, overview: Overview): void {
  const { inks, width, height } = surface;
  const from = BigInt(overview.from);
  const { origin, scale } = projectionOf(whole, width, from);
  const stride = (Number(BigInt(overview.to) - from) * scale) / overview.busy.length;
  const busiest = Math.max(...overview.busy) || 1;
  const { context } = surface;
  context.beginPath();
  context.moveTo(origin, height);
  overview.busy.forEach((busy, step) => {
    const bar = Math.ceil((busy / busiest) * (height - 10));
    const x = origin + step * stride;
    context.lineTo(x, height - bar);
    context.lineTo(x + stride, height - bar);
  });
  context.lineTo(origin + overview.busy.length * stride, height);
  context.fillStyle = inks.accent;
  context.globalAlpha = 0.6;
  context.fill();
  context.globalAlpha = 1;

  // A single slow call hardly changes the load, so it gets a mark of its own.
  const longest = overview.longest.filter((length) => length > 0).sort((a, b) => a - b);
  const usual = longest[Math.floor(longest.length * 0.75)] ?? Infinity;
  overview.longest.forEach((length, step) => {
    if (length > OUTLIER_RATIO * usual)
      surface.fill(inks.danger, origin + step * stride, 3, Math.max(3, stride), 3);
  });
}

export function paintOverview(
  surface: Surface,
  end: bigint,
  overview: Overview | null,
  view: Viewport,
  range: TimeRange | null,
): void {
  const { inks, width, height } = surface;
  const whole = wholeView(end);
  if (overview) paintActivity(surface, whole, overview);
  if (range) paintRange(surface, whole, range);

  const { from, to } = rangeOf(view);
  const left = Math.max(0, Math.min(width - 3, xOf(whole, width, from)));
  const right = Math.max(left + 3, Math.min(width, xOf(whole, width, to)));
  surface.fill(inks['surface-raised'], 0, 0, left, height, 0.45);
  surface.fill(inks['surface-raised'], right, 0, width - right, height, 0.45);
  const ink = inks['text-muted'];
  for (const x of [left, right - 1.5]) surface.fill(ink, x, 0, 1.5, height);
  for (const y of [0, height - 1]) surface.fill(ink, left, y, right - left, 1);
}
