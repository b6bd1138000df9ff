// SPDX-License-Identifier: MIT
// The threads that decided when a call ended, one after another.
import type { CallList, PathStep } from '../api/answers';
import { amount } from '../api/types';
import { extentOf, toCall, viewAround } from '../state/places';
import { hrefFor, useRoute } from '../state/route';
import { useThreadLabels } from '../state/threads';
import { useAmountFormat, useTraceQuery } from '../state/trace';
import { rangeText } from '../time/viewport';

const INDENT = 10;
const MOST_INDENTS = 6;
const MINOR_SHARE = 0.05;

/** Leads to the innermost zone that the step's thread was in, halfway through it. */
function ZoneOfStep({ step }: { step: PathStep }) {
  const { from, to } = extentOf(step);
  const middle = (from + to) / 2n;
  const covering = { threads: step.thread_id, from: middle, start_to: middle };
  const latest = { sort: 'start', order: 'desc', limit: 1 };
  const call = useTraceQuery<CallList>('calls', { ...covering, ...latest }).data?.calls[0];
  return call ? <a href={hrefFor(toCall(call))}>Go to its call of {call.name}</a> : null;
}

function Step({ step, isMinor }: { step: PathStep; isMinor: boolean }) {
  const format = useAmountFormat();
  const isPicked = useRoute().settings.hop === step.start;
  const thread = useThreadLabels().get(step.thread_id);
  return (
    <li style={{ paddingLeft: INDENT * Math.min(step.hops, MOST_INDENTS) }}>
      <a
        className={isMinor ? 'line minor' : 'line'}
        href={hrefFor({
          page: 'timeline',
          hop: step.start,
          view: rangeText(viewAround(step)),
          follow: null,
        })}
        aria-current={isPicked}
      >
        <span className="spacer">
          {thread && <strong>{thread}</strong>} {step.what}
          {step.inferred && <span className="muted"> (inferred)</span>}
        </span>
        {format(amount(step, 'duration'))}
      </a>
      {isPicked && step.hops > 0 && <ZoneOfStep step={step} />}
    </li>
  );
}

export function CriticalPathSection({ path }: { path: PathStep[] }) {
  if (path.every(({ hops, state, what }) => hops === 0 && (state === 'unknown' || what === state)))
    return null;
  const lengthOf = (step: PathStep) => amount(step, 'duration') ?? 0;
  const minor = MINOR_SHARE * path.reduce((sum, step) => sum + lengthOf(step), 0);
  return (
    <section aria-label="Critical path">
      <h3 title="While the call waits for another thread, the path is on that thread">
        Critical path
      </h3>
      <ol className="hops">
        {path.map((step) => (
          <Step key={step.start} step={step} isMinor={lengthOf(step) < minor} />
        ))}
      </ol>
    </section>
  );
}
