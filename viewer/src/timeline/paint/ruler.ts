// SPDX-License-Identifier: MIT
// Paints the time axis above the tracks, and the length of the selected range.
import type { Unit } from '../../api/types';
import { formatAmount } from '../../quantities';
import type { Ticks } from '../../time/ticks';
import type { TimeRange, Viewport } from '../../time/viewport';
import { xOf } from './frame';
import type { Surface } from './surface';
import { paintRange } from './tracks';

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
