// SPDX-License-Identifier: MIT
// The changes of view that lead to a call or to a zone.
import { type Call, type Amounts, amount } from '../api/types';
import { type TimeRange, padded, rangeText } from '../time/viewport';
import type { Change } from './route';

type Timed = { start: string } & Amounts<'duration'>;

export function extentOf(call: Timed): TimeRange {
  const from = BigInt(call.start);
  return { from, to: from + BigInt(amount(call, 'duration') ?? 0) };
}

/** The call with some room around it. */
export function viewAround(call: Timed): TimeRange {
  const instantRoom = 50_000;
  return padded(extentOf(call), amount(call, 'duration') ? 0.5 : instantRoom);
}

export function toCall(call: Call): Change {
  return { ...toCallId(call.id), view: rangeText(viewAround(call)) };
}

/** With no view given, the timeline goes to the call once it has read it. */
export function toCallId(id: string): Change {
  return { page: 'timeline', call: id, hop: null, view: null, follow: null };
}

export function toZone(name: string, kind = 'zone'): Change {
  return {
    page: 'zone',
    zone: name,
    site: null,
    kind: kind === 'zone' ? null : kind,
    durations: null,
    against: null,
    value: null,
  };
}
