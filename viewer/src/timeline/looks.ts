// SPDX-License-Identifier: MIT
// How the tracks of a kind are drawn. It follows from the kind's description, so a kind that is not
// named here is drawn too.
import type { Kind } from '../api/answers';

/** In the order in which a thread's lanes lie, from the top. */
export const LOOKS = {
  states: { levelHeight: 6, usualLevels: 1 },
  marks: { levelHeight: 14, usualLevels: 1 },
  calls: { levelHeight: 18, usualLevels: 16 },
  runs: { levelHeight: 16, usualLevels: 1 },
  /** Runs of fibers, with their zones under them. */
  runsWithCalls: { levelHeight: 18, usualLevels: 16 },
  holds: { levelHeight: 5, usualLevels: 2 },
  contention: { levelHeight: 16, usualLevels: 1 },
  waits: { levelHeight: 16, usualLevels: 1 },
  boxes: { levelHeight: 16, usualLevels: 3 },
  slivers: { levelHeight: 9, usualLevels: 4 },
  stacks: { levelHeight: 15, usualLevels: 16 },
  bars: { levelHeight: 30, usualLevels: 1 },
  plot: { levelHeight: 38, usualLevels: 1 },
  overlay: { levelHeight: 0, usualLevels: 1 },
};

export type Look = keyof typeof LOOKS;

const OWN_LOOKS = new Map<string, Look>([
  ['thread_state', 'states'],
  ['fiber_state', 'states'],
  ['fiber_run', 'runs'],
  ['lock_hold', 'holds'],
  ['lock_wait', 'contention'],
  ['wait', 'waits'],
  ['allocation', 'slivers'],
  ['frame', 'bars'],
  ['gap', 'overlay'],
]);

/** Null if the kind is only a table. */
export function lookOf({ name, shape, drawn, sampled, thread_time }: Kind): Look | null {
  const flat = thread_time ? 'waits' : 'boxes';
  const byShape = { nested: 'calls', series: 'plot', points: 'marks', flat } as const;
  return OWN_LOOKS.get(name) ?? (sampled ? 'stacks' : drawn ? byShape[shape] : null);
}

/** Whether deep levels are left out until they are asked for. Other looks wrap them round. */
export function hidesLevels(look: Look): boolean {
  return look === 'calls' || look === 'runsWithCalls' || look === 'boxes' || look === 'stacks';
}
