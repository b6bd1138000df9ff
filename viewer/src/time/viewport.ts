// SPDX-License-Identifier: MIT
// The stretch of time on screen.
//
// A double loses nanoseconds after 104 days, so points in time are BigInts. Only distances from
// the left edge become doubles, and those are exact whenever a nanosecond can be seen.

export interface TimeRange {
  from: bigint;
  to: bigint;
}

export interface Viewport {
  readonly start: bigint;
  /** In [0, 1): lets the view move by less than one unit. */
  readonly fraction: number;
  readonly span: number;
}

export const NARROWEST_SPAN = 10;

export function viewportOf({ from, to }: TimeRange): Viewport {
  return { start: from, fraction: 0, span: Math.max(NARROWEST_SPAN, Number(to - from)) };
}

/** How far `time` lies to the right of the left edge, in the trace's unit. */
export function offsetOf(view: Viewport, time: bigint): number {
  return Number(time - view.start) - view.fraction;
}

/** The nearest time to a place on screen: 0 is the left edge and 1 the right. */
export function timeAt(view: Viewport, place: number): bigint {
  return view.start + BigInt(Math.round(view.fraction + view.span * place));
}

export function rangeOf(view: Viewport): TimeRange {
  return { from: timeAt(view, 0), to: timeAt(view, 1) };
}

export function shifted(view: Viewport, distance: number): Viewport {
  const moved = view.fraction + distance;
  const whole = Math.floor(moved);
  return { start: view.start + BigInt(whole), fraction: moved - whole, span: view.span };
}

/** Gives the view a new span, keeping the time at `place` where it is. */
export function zoomed(view: Viewport, span: number, place: number): Viewport {
  return { ...shifted(view, (view.span - span) * place), span };
}

/** Keeps at least a part of [0, end] on screen. */
export function confined(view: Viewport, end: bigint): Viewport {
  const beforeStart = offsetOf(view, 0n) - view.span / 2;
  if (beforeStart > 0) return shifted({ ...view, start: 0n, fraction: 0 }, -view.span / 2);
  const pastEnd = view.span / 10 - offsetOf(view, end);
  return pastEnd > 0 ? shifted({ ...view, start: end, fraction: 0 }, -view.span / 10) : view;
}

/** The range with `margin` times its length added on each side. */
export function padded({ from, to }: TimeRange, margin: number): TimeRange {
  const extra = BigInt(Math.ceil(Math.max(Number(to - from), NARROWEST_SPAN) * margin));
  return { from: from - extra, to: to + extra };
}

export function wholeTrace(end: bigint): TimeRange {
  return padded({ from: 0n, to: end }, 0.01);
}

export function between(one: bigint, other: bigint): TimeRange {
  return one < other ? { from: one, to: other } : { from: other, to: one };
}

/** Reads "FROM..TO", as URLs have it. */
export function parseRange(text: string | undefined): TimeRange | null {
  const [, from, to] = /^(-?\d{1,18})\.\.(-?\d{1,18})$/.exec(text ?? '') ?? [];
  if (from === undefined || to === undefined || BigInt(from) >= BigInt(to)) return null;
  return { from: BigInt(from), to: BigInt(to) };
}

export function rangeText({ from, to }: TimeRange): string {
  return `${from.toString()}..${to.toString()}`;
}
