// SPDX-License-Identifier: MIT
// What each kind of span is called on the page.
import type { Kind } from '../api/types';

export const KIND_NAMES: Record<Kind, string> = {
  zone: 'Zone',
  lock_wait: 'Lock wait',
  lock_hold: 'Lock hold',
  thread_state: 'Thread state',
  message: 'Message',
  gap: 'Gap',
  allocation: 'Allocation',
  plot: 'Plot',
  frame: 'Frame',
  async: 'Async span',
};

export function isKind(text: string | undefined): text is Kind {
  return text !== undefined && Object.keys(KIND_NAMES).includes(text);
}

export function hasDuration(kind: Kind): boolean {
  return kind !== 'message' && kind !== 'plot';
}
