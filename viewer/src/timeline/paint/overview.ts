// SPDX-License-Identifier: MIT
// Paints the overview of the whole trace, with a window that marks the view.
import type { Overview } from '../../api/types';
import { type TimeRange, type Viewport, rangeOf, viewportOf } from '../../time/viewport';
import { projectionOf, xOf } from './frame';
import { Surface } from './surface';
import { paintRange } from './tracks';

const HEIGHT = 40;
const OUTLIER_RATIO = 3;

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

function paintWindow(surface: Surface, whole: Viewport, view: Viewport): void {
  const { inks, width, height } = surface;
  const { from, to } = rangeOf(view);
  const left = Math.max(0, Math.min(width - 3, xOf(whole, width, from)));
  const right = Math.max(left + 3, Math.min(width, xOf(whole, width, to)));
  surface.fill(inks['surface-raised'], 0, 0, left, height, 0.45);
  surface.fill(inks['surface-raised'], right, 0, width - right, height, 0.45);
  const ink = inks['text-muted'];
  for (const x of [left, right - 1.5]) surface.fill(ink, x, 0, 1.5, height);
  for (const y of [0, height - 1]) surface.fill(ink, left, y, right - left, 1);
}

export class OverviewStrip {
  private readonly surface: Surface;
  /** Kept from one picture to the next, since moving the view does not change it. */
  private readonly activity = new Surface(document.createElement('canvas'));
  private activityOf: unknown[] = [];

  constructor(canvas: HTMLCanvasElement) {
    this.surface = new Surface(canvas);
  }

  readTheme(): void {
    this.surface.readTheme();
    this.activity.readTheme();
  }

  paint(
    width: number,
    end: bigint,
    overview: Overview | null,
    view: Viewport,
    range: TimeRange | null,
  ): void {
    const { surface, activity } = this;
    const whole = wholeView(end);
    surface.begin(width, HEIGHT);
    if (overview) {
      const inputs = [overview, end, width, devicePixelRatio, activity.inks];
      if (inputs.some((input, index) => input !== this.activityOf[index])) {
        activity.begin(width, HEIGHT);
        paintActivity(activity, whole, overview);
        this.activityOf = inputs;
      }
      const { canvas } = activity;
      const [wide, high] = [canvas.width / devicePixelRatio, canvas.height / devicePixelRatio];
      surface.context.drawImage(canvas, 0, 0, wide, high);
    }
    if (range) paintRange(surface, whole, range);
    paintWindow(surface, whole, view);
  }
}
