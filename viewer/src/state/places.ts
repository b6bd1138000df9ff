// SPDX-License-Identifier: MIT
// The changes of view that lead to a call or to a zone.
import { type Call, type Kind, amount } from '../api/types';
import { type TimeRange, padded, rangeText } from '../time/viewport';
import type { Change } from './route';

export function extentOf(call: Call): TimeRange {
  const from = BigInt(call.start);
  return { from, to: from + BigInt(amount(call, 'duration') ?? 0) };
}

/** The call with some room around it. */
export function viewAround(call: Call): TimeRange {
  const instantRoom = 50_000;
  return padded(extentOf(call), amount(call, 'duration') ? 0.5 : instantRoom);
}

export function toCall(call: Call): Change {
  return { page: 'timeline', call: call.id, view: rangeText(viewAround(call)), follow: null };
}

/** With no view given, the timeline goes to the call once it has read it. */
export function toCallId(id: string): Change {
  return { page: 'timeline', call: id, view: null, follow: null };
}

export function toZone(name: string, kind: Kind = 'zone'): Change {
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
