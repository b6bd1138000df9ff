// SPDX-License-Identifier: MIT
// The ways onward from a call, as buttons and keys.
import { useState } from 'react';
import { asApiError, queryString, request, sessionPath } from '../api/client';
import type { CallDetail, CallList } from '../api/answers';
import type { Covered } from '../api/types';
import { extentOf, toCall, toZone } from '../state/places';
import { amend, go, hrefFor } from '../state/route';
import { useTrace } from '../state/trace';
import { useKeys } from '../state/useKeys';
import { rangeText } from '../time/viewport';
import { IconButton } from '../ui/Icon';

export function CallActions({ detail }: { detail: CallDetail }) {
  const { session } = useTrace();
  const [remark, setRemark] = useState('');
  const { call } = detail;

  const step = (forward: boolean) => {
    const query = queryString({
      name: call.name,
      kind: call.kind,
      tracks: call.track_id,
      sort: 'start',
      limit: 1,
      ...(forward
        ? { start_from: BigInt(call.start) + 1n }
        : { start_to: call.start, order: 'desc' }),
    });
    request<CallList & Covered>(sessionPath(session.id, 'calls') + query).then(
      ({ calls: [found], partial, lacks = [] }) => {
        if (lacks.some(({ cause }) => cause === 'time_limit'))
          setRemark('The search for it ran out of time.');
        else if (found) go(toCall(found));
        else if (partial) setRemark('Retention has dropped its neighbours.');
        else setRemark(`This is the ${forward ? 'last' : 'first'} on its track.`);
      },
      (error: unknown) => setRemark(asApiError(error).message),
    );
  };

  const parent = detail.ancestors.at(-1);
  const holder = (detail.holder ?? detail.lock_waits[0]?.holder)?.call;
  const extent = extentOf(call);
  useKeys({
    f: () => go(toCall(call)),
    z: () => go(toZone(call.name, call.kind)),
    // Statistics count what ends before the range does.
    m: () => amend({ range: rangeText({ ...extent, to: extent.to + 1n }) }),
    p: parent && (() => go(toCall(parent))),
    h: holder ? () => go(toCall(holder)) : undefined,
    '[': () => step(false),
    ']': () => step(true),
  });

  return (
    <>
      <div className="buttons">
        <a className="button" href={hrefFor(toZone(call.name, call.kind))} title="Z">
          {call.kind === 'zone' ? 'All its calls' : 'All of this name'}
        </a>
        <a className="button" href={hrefFor(toCall(call))} title="F">
          Zoom to it
        </a>
        <span className="spacer" />
        <IconButton icon="previous" label="Previous of this name ([)" onClick={() => step(false)} />
        <IconButton icon="next" label="Next of this name (])" onClick={() => step(true)} />
      </div>
      {remark && <p className="muted">{remark}</p>}
    </>
  );
}
