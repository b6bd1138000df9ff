// SPDX-License-Identifier: MIT
// Links to calls, which may lie on another collector, and times of day as the API takes them.
import type { CallPlace } from '../api/answers';
import { sessionHref } from '../state/route';

export function placeHref({ session, call_id, url }: CallPlace): string {
  return url ?? sessionHref(session, { call: call_id });
}

/** Milliseconds since 1970, from the API's nanoseconds. */
export function millisecondsOf(time: string): number {
  return Number(BigInt(time) / 1_000_000n);
}

export function apiTime(milliseconds: number): string {
  return `@${(milliseconds / 1000).toFixed(3)}`;
}

export interface Period {
  from: number;
  to: number;
}

export function parsePeriod(text: string | undefined): Period | null {
  const [, from, to] = /^(\d+)\.\.(\d+)$/.exec(text ?? '') ?? [];
  return Number(from) < Number(to) ? { from: Number(from), to: Number(to) } : null;
}

export function periodText({ from, to }: Period): string {
  return `${from}..${to}`;
}

export function describePeriod({ from, to }: Period): string {
  const [start, end] = [new Date(from), new Date(to)];
  const sameDay = start.toDateString() === end.toDateString();
  return `${start.toLocaleString()} to ${sameDay ? end.toLocaleTimeString() : end.toLocaleString()}`;
}
