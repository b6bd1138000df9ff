// SPDX-License-Identifier: MIT
// What sets a zone's slow calls apart from its normal ones.
import type { Suspect, Why } from '../api/answers';
import { amount } from '../api/types';
import { formatCount } from '../quantities';
import { toCallId } from '../state/places';
import { hrefFor } from '../state/route';
import { useAmountFormat, useScope, useTraceQuery } from '../state/trace';
import { Card } from '../ui/Card';
import { Answer } from '../ui/Notice';

const EVERY_MS = 15_000;
const MOST_SUSPECTS = 3;

function Suspects({ title, count, calls }: { title: string; count: number; calls: Suspect[] }) {
  const format = useAmountFormat();
  if (calls.length === 0) return null;
  return (
    <section aria-label={title}>
      <h3>
        {title} <span className="muted">{formatCount(count)}</span>
      </h3>
      {calls.slice(0, MOST_SUSPECTS).map((call) => (
        <a
          key={call.id}
          className="line"
          href={hrefFor(toCallId(call.id))}
          title={call.summary}
        >
          <span className="spacer mono">{call.text ? call.text : call.name}</span>
          {format(amount(call, 'duration'))}
        </a>
      ))}
    </section>
  );
}

/** `over` is the duration past which a call is slow; without it the zone's outliers are. */
export function WhyCard({ name, over }: { name: string; over?: number }) {
  const format = useAmountFormat();
  const query = useTraceQuery<Why>('why', { ...useScope(), name, over }, EVERY_MS);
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
            <p className="headline">{why.headline}</p>
            {why.findings.map(({ kind, summary }, index) => (
              <p key={index} className="finding">
                <span className="badge accent">{kind.replace('off_cpu', 'off CPU')}</span>
                <span>{summary}</span>
              </p>
            ))}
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
