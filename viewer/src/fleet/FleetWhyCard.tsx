// SPDX-License-Identifier: MIT
// Why a zone was slow in a period, across processes, with links to the calls.
import type { ReactNode } from 'react';
import type { FleetSuspect, FleetWhy } from '../api/answers';
import type { Query } from '../api/useQuery';
import { formatAmount } from '../quantities';
import { hrefFor } from '../state/route';
import { Card } from '../ui/Card';
import { Answer } from '../ui/Notice';
import { withCondition } from './LabelFilter';
import { placeHref } from './places';

const CALLS_SHOWN = 8;

function Suspects({ title, calls }: { title: string; calls: FleetSuspect[] }) {
  if (calls.length === 0) return null;
  return (
    <section aria-label={title}>
      <h3>{title}</h3>
      <div className="suspects">
        {calls
          .slice(0, CALLS_SHOWN)
          .map(({ place, process, text, summary, duration_ns }, index) => (
            <a key={index} className="line" href={place ? placeHref(place) : ''} title={summary}>
              <span className="spacer">
                {process} <span className="mono muted">{text}</span>
              </span>
              {formatAmount('ns', duration_ns)}
            </a>
          ))}
      </div>
    </section>
  );
}

interface Props {
  query: Query<FleetWhy>;
  hint: string;
  tools: ReactNode;
}

export function FleetWhyCard({ query, hint, tools }: Props) {
  return (
    <Card title="Why are some calls slow?" hint={hint} tools={tools}>
      <Answer to={query}>
        {(why) => (
          <div className="prose">
            <p className="headline">
              {why.headline}{' '}
              {why.slowest && <a href={placeHref(why.slowest)}>Show the slowest call</a>}
            </p>
            {why.findings.map(({ kind, name, value, summary, place }, index) => (
              <p key={index} className="finding">
                <span className="badge accent">{kind.replace('off_cpu', 'off CPU')}</span>
                <span>
                  {summary} {place && <a href={placeHref(place)}>Show a call</a>}{' '}
                  {value !== null && (
                    <a href={hrefFor(withCondition(`${name}=${value}`))}>Only these</a>
                  )}
                </span>
              </p>
            ))}
            <div className="columns">
              <Suspects title="Culprits" calls={why.culprits} />
              <Suspects title="Victims" calls={why.victims} />
            </div>
          </div>
        )}
      </Answer>
    </Card>
  );
}
