// SPDX-License-Identifier: MIT
// What sets a zone's slow calls apart from its normal ones.
import { useState } from 'react';
import type { Suspect, Why } from '../api/answers';
import { amount } from '../api/types';
import type { Query } from '../api/useQuery';
import { formatCount } from '../quantities';
import { toCallId } from '../state/places';
import { hrefFor } from '../state/route';
import { useAmountFormat } from '../state/trace';
import { Card } from '../ui/Card';
import { Answer } from '../ui/Notice';

const FIRST_SUSPECTS = 3;

function Suspects({ title, count, calls }: { title: string; count: number; calls: Suspect[] }) {
  const format = useAmountFormat();
  const [most, setMost] = useState(FIRST_SUSPECTS);
  if (calls.length === 0) return null;
  const hidden = calls.length - most;
  return (
    <section aria-label={title}>
      <h3>
        {title} <span className="muted">{formatCount(count)}</span>
      </h3>
      <div className="suspects">
        {calls.slice(0, most).map((call) => (
          <a key={call.id} className="line" href={hrefFor(toCallId(call.id))} title={call.summary}>
            <span className="spacer">
              {call.name} <span className="mono muted">{call.text}</span>
            </span>
            {format(amount(call, 'duration'))}
          </a>
        ))}
      </div>
      {hidden > 0 ? (
        <button className="more" onClick={() => setMost(10 * most)}>
          {formatCount(hidden)} more
        </button>
      ) : (
        count > calls.length && <p className="muted">The list of calls has the others.</p>
      )}
    </section>
  );
}

export function Findings({ why }: { why: Why }) {
  return (
    <>
      <p className="headline">{why.headline}</p>
      {why.findings.map(({ kind, summary, call_id }, index) => (
        <p key={index} className="finding">
          <span className="badge accent">{kind.replace('off_cpu', 'off CPU')}</span>
          <span>
            {summary} {call_id && <a href={hrefFor(toCallId(call_id))}>Show a call</a>}
          </span>
        </p>
      ))}
    </>
  );
}

/** `over` is the duration past which a call is slow; without it the zone's outliers are. */
export function WhyCard({ query, over }: { query: Query<Why>; over?: number }) {
  const format = useAmountFormat();
  return (
    <Card
      title="Why are some calls slow?"
      hint={
        over === undefined
          ? 'Its outliers, set against the rest'
          : `Calls over ${format(over)}, set against the rest`
      }
    >
      <Answer to={query}>
        {(why) => (
          <div className="prose">
            <Findings why={why} />
            {why.trends.length > 0 && (
              <section aria-label="Trends">
                <h3>Trends</h3>
                {why.trends.map(({ name, summary }) => (
                  <p key={name}>{summary}</p>
                ))}
              </section>
            )}
            <div className="columns">
              <Suspects title="Culprits" count={why.culprit_calls} calls={why.culprits} />
              <Suspects title="Victims" count={why.victim_calls} calls={why.victims} />
            </div>
            {why.not_measured.length > 0 && <p className="muted">{why.not_measured.join(' ')}</p>}
          </div>
        )}
      </Answer>
    </Card>
  );
}
