// SPDX-License-Identifier: MIT
// Who made a call wait.
import type { Call, CallDetail, LockWait } from '../api/answers';
import { amount } from '../api/types';
import { countOf } from '../quantities';
import { toCall } from '../state/places';
import { hrefFor } from '../state/route';
import { useAmountFormat } from '../state/trace';

const MOST_WAITS = 5;

function argumentOf(call: Call, name: string) {
  return call.args.find((argument) => argument.name === name)?.value;
}

function WhoHolds({ call, holder }: LockWait) {
  const isRecorded = call.kind === 'lock_wait';
  if (!holder && !isRecorded) return <> in {call.name}.</>;
  if (!holder)
    return <>. Its holder is not known, as happens after a gap, a pause or a late start.</>;
  const isLock = isRecorded || String(argumentOf(call, 'kind')).endsWith('lock');
  return (
    <>
      , {isLock ? 'held by' : 'which depends on'} <strong>{holder.thread_name}</strong>
      {holder.zone_name ? (
        <>
          {' '}
          in <strong>{holder.zone_name}</strong>
        </>
      ) : (
        isRecorded && ' outside any zone'
      )}
      .
    </>
  );
}

/** `waiter` is given if it is not the selected call's thread. */
function Wait({ call, holder, waiter }: LockWait & { waiter?: string }) {
  const format = useAmountFormat();
  const ended = argumentOf(call, 'failed') ? 'Gave up after waiting' : 'Waited';
  const verb = waiter ? `${waiter} is waiting` : call.unfinished ? 'Waiting' : ended;
  const object = call.kind === 'lock_wait' ? call.name : argumentOf(call, 'object');
  return (
    <div className="lock-wait">
      <p>
        {verb} <strong>{format(amount(call, 'duration'))}</strong>
        {call.unfinished && ' so far'}
        {object && (
          <>
            {' '}
            for <strong>{object}</strong>
          </>
        )}
        <WhoHolds call={call} holder={holder} />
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
  const { stuck } = detail;
  const own = detail.call.kind === 'lock_wait' ? [detail] : detail.lock_waits;
  const waits = own.filter(({ call }) => call.id !== stuck[0]?.call.id);
  if (stuck.length + waits.length === 0) return null;
  return (
    <section aria-label="Lock waits">
      {detail.deadlock && (
        <p className="bad">
          <strong>Deadlock:</strong> these threads wait for each other.
        </p>
      )}
      {stuck.map((wait, index) => (
        <Wait key={wait.call.id} {...wait} waiter={stuck[index - 1]?.holder?.thread_name} />
      ))}
      {waits.slice(0, MOST_WAITS).map(({ call, holder }) => (
        <Wait key={call.id} call={call} holder={holder} />
      ))}
      {waits.length > MOST_WAITS && (
        <p className="muted">and at least {countOf(waits.length - MOST_WAITS, 'shorter wait')}</p>
      )}
    </section>
  );
}
