// SPDX-License-Identifier: MIT
// Who made a call wait.
import type { CallDetail, LockWait } from '../api/answers';
import { amount } from '../api/types';
import { countOf } from '../quantities';
import { toCall } from '../state/places';
import { hrefFor } from '../state/route';
import { useAmountFormat } from '../state/trace';

const MOST_WAITS = 5;

/** `waiter` is given if it is not the selected call's thread. */
function Wait({ call, holder, waiter }: LockWait & { waiter?: string }) {
  const format = useAmountFormat();
  const failed = call.args.some(({ name, value }) => name === 'failed' && value);
  const verb = call.unfinished ? 'Waiting' : failed ? 'Gave up after waiting' : 'Waited';
  return (
    <div className="lock-wait">
      <p>
        {waiter ? `${waiter} is waiting` : verb} <strong>{format(amount(call, 'duration'))}</strong>
        {call.unfinished && ' so far'} for <strong>{call.name}</strong>
        {holder ? (
          <>
            , held by <strong>{holder.thread_name}</strong>
            {holder.zone_name ? (
              <>
                {' '}
                in <strong>{holder.zone_name}</strong>
              </>
            ) : (
              ' outside any zone'
            )}
            .
          </>
        ) : (
          '. Its holder is not known, as happens after a gap, a pause or a late start.'
        )}
      </p>
      {holder?.call?.text && <p className="mono">{holder.call.text}</p>}
      {holder?.call && (
        <a className="button" href={hrefFor(toCall(holder.call))} title="H">
          Go to the holder
        </a>
      )}
    </div>
  );
}

export function LockSection({ detail }: { detail: CallDetail }) {
  const waits = detail.call.kind === 'lock_wait' ? [detail] : detail.lock_waits;
  if (waits.length === 0) return null;
  return (
    <section aria-label="Lock waits">
      {detail.deadlock && (
        <p className="bad">
          <strong>Deadlock:</strong> these threads wait for each other.
        </p>
      )}
      {waits.slice(0, MOST_WAITS).map(({ call, holder }) => (
        <Wait key={call.id} call={call} holder={holder} />
      ))}
      {detail.stuck.slice(1).map((wait, index) => (
        <Wait key={wait.call.id} {...wait} waiter={detail.stuck[index]?.holder?.thread_name} />
      ))}
      {waits.length > MOST_WAITS && (
        <p className="muted">and at least {countOf(waits.length - MOST_WAITS, 'shorter wait')}</p>
      )}
    </section>
  );
}
