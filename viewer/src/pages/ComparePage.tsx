// SPDX-License-Identifier: MIT
// Sets this session, and other runs of its build, against earlier ones.
import { Fragment } from 'react';
import type { Diff, DiffFunction, DiffMetric, DiffOrigin, DiffZone } from '../api/answers';
import { queryString } from '../api/client';
import { type Session, type SessionList, amount } from '../api/types';
import { useQuery } from '../api/useQuery';
import { NOT_MEASURED, formatDate, formatNumber, formatPercent, formatRatio } from '../quantities';
import type { Described } from '../result/described';
import { Result } from '../result/Result';
import { toZone } from '../state/places';
import { go, sessionHref, useRoute } from '../state/route';
import { useAmountFormat, useTrace } from '../state/trace';
import { Card } from '../ui/Card';
import { Answer, Notice } from '../ui/Notice';
import { type Column, Table, numberColumn } from '../ui/Table';
import { ZoneLink } from '../ui/ZoneLink';

/** No session has a slash in its id, since that is a file's name. */
const SEPARATOR = '/';
const MOST_SUMMARIES = 8;

const METRIC_TITLES: Partial<Record<string, string>> = {
  count: 'Calls',
  median: 'Median',
  mean: 'Mean',
  max: 'Max',
  rate_over: 'Slow calls',
};

const VERDICT_TONES: Partial<Record<DiffZone['verdict'], string>> = {
  regression: 'bad',
  improvement: 'good',
  added: 'accent',
  gone: 'accent',
  changed: 'accent',
};

function signedPercent(fraction: number | null): string {
  if (fraction === null) return NOT_MEASURED;
  if (fraction >= 9) return formatRatio(1 + fraction);
  return (fraction < 0 ? '−' : '+') + formatPercent(Math.abs(fraction));
}

/** "command", or "command cmd=get" for one value of an argument. */
function labelOf(name: string, by: DiffZone['by']): string {
  return [name, ...Object.entries(by ?? {}).map((pair) => pair.join('='))].join(' ');
}

function intervalText({ low, high }: DiffMetric): string {
  if (high === null) return `${signedPercent(low)} or more`;
  if (low === null) return `${signedPercent(high)} or less`;
  return `${signedPercent(low)} to ${signedPercent(high)}`;
}

function MetricCell({ metric, zone }: { metric: DiffMetric; zone: DiffZone }) {
  const formatTime = useAmountFormat();
  const { kind, before, after, change, low, high, verdict } = metric;
  const format = kind === 'time' ? formatTime : kind === 'rate' ? formatPercent : formatNumber;
  const over = kind === 'rate' ? `Calls over ${formatTime(amount(zone, 'threshold'))}` : undefined;
  return (
    <span className="metric" title={over}>
      <span>
        {format(before)} → {format(after)}
      </span>
      <small className={VERDICT_TONES[verdict] ?? 'muted'}>
        {change !== null && signedPercent(change)}
        {(low ?? high) !== null && ` (${intervalText(metric)})`}
      </small>
    </span>
  );
}

interface Sides {
  before: string[];
  after: string[];
}

/** It leads to a run that has the zone, which need not be the open session. */
function ChangeLink({ zone: { name, by, verdict }, sides }: { zone: DiffZone; sides: Sides }) {
  const [session = ''] = verdict === 'gone' ? sides.before : sides.after;
  return <ZoneLink name={labelOf(name, by)} href={sessionHref(session, toZone(name))} />;
}

function zoneColumns(zones: DiffZone[], sides: Sides): Column<DiffZone>[] {
  const names = new Set(zones.flatMap(({ metrics }) => metrics.map(({ name }) => name)));
  const metricColumn = (name: string): Column<DiffZone> => {
    const find = (zone: DiffZone) => zone.metrics.find((metric) => metric.name === name);
    return {
      title: METRIC_TITLES[name] ?? name,
      value: (zone) => find(zone)?.change ?? null,
      numeric: true,
      show: (zone) => {
        const metric = find(zone);
        return metric && <MetricCell metric={metric} zone={zone} />;
      },
    };
  };
  return [
    {
      title: 'Zone',
      value: (zone) => zone.name,
      show: (zone) => <ChangeLink zone={zone} sides={sides} />,
      wide: true,
    },
    {
      title: 'Verdict',
      value: (zone) => zone.verdict,
      show: ({ verdict, summary }) => (
        <span className={`badge ${VERDICT_TONES[verdict] ?? ''}`} title={summary}>
          {verdict.replaceAll('_', ' ')}
        </span>
      ),
    },
    ...[...names].map(metricColumn),
  ];
}

/** Of traces from Intel PT: the functions and instructions that differ in each side's first run. */
function CodeChanges({ before: [before], after: [after] }: Sides) {
  const query = useQuery<{ result: Described }>(
    `pt/diff${queryString({ before, after, format: 'described' })}`,
  );
  return <Answer to={query}>{({ result }) => <Result record={result} />}</Answer>;
}

function Comparison({ diff, sides }: { diff: Diff; sides: Sides }) {
  const format = useAmountFormat();
  const decided = diff.zones.filter(
    ({ verdict, stall }) => stall !== null || ['regression', 'improvement'].includes(verdict),
  );
  const origins: Column<DiffOrigin>[] = [
    { title: 'Call path', value: ({ path }) => path.join(' › '), wide: true },
    numberColumn('Self before', (origin) => origin.before_self, format),
    numberColumn('Self after', (origin) => origin.after_self, format),
    numberColumn('Change', (origin) => origin.change_self, format),
    numberColumn('Share', (origin) => origin.share, formatPercent),
  ];
  const functions: Column<DiffFunction>[] = [
    { title: 'Zone', value: ({ zone, by }) => labelOf(zone ?? '(a run)', by) },
    { title: 'Function', value: ({ name, stack }) => stack || name, wide: true },
    numberColumn('Before', (row) => row.before_ns, format),
    numberColumn('After', (row) => row.after_ns, format),
    numberColumn('Change', (row) => row.change_ns, format),
  ];
  return (
    <>
      <Card title="Verdict">
        <div className="prose">
          <p className="headline">{diff.headline}</p>
          {decided.length > 0 && (
            <div className="changes">
              {decided.slice(0, MOST_SUMMARIES).map((zone) => (
                <Fragment key={labelOf(zone.name, zone.by)}>
                  <ChangeLink zone={zone} sides={sides} />
                  <span>{zone.summary}</span>
                </Fragment>
              ))}
            </div>
          )}
          {diff.notes.map((note) => (
            <p key={note} className="muted">
              {note}
            </p>
          ))}
        </div>
      </Card>
      <Card title="Zones" hint={`Intervals hold with ${formatPercent(diff.confidence)} confidence`}>
        <Table columns={zoneColumns(diff.zones, sides)} rows={diff.zones} linked />
      </Card>
      {diff.origins.length > 0 && (
        <Card title="Where the change arose" hint="Self time in each run">
          <Table columns={origins} rows={diff.origins} />
        </Card>
      )}
      {diff.functions.length > 0 && (
        <Card title="Functions behind the change" hint="In one call, from samples and long waits">
          <Table columns={functions} rows={diff.functions} />
        </Card>
      )}
      {diff.intel_pt && <CodeChanges {...sides} />}
    </>
  );
}

interface SideProps {
  title: string;
  sessions: Session[];
  chosen: string[];
  onChange: (ids: string[]) => void;
}

function Side({ title, sessions, chosen, onChange }: SideProps) {
  const toggle = (id: string) => {
    const next = chosen.includes(id) ? chosen.filter((other) => other !== id) : [...chosen, id];
    onChange(next);
  };
  return (
    <Card title={title} hint="Several runs a side give firmer answers">
      <div className="run-list">
        {sessions.map(({ id, build, started }) => (
          <label key={id}>
            <input type="checkbox" checked={chosen.includes(id)} onChange={() => toggle(id)} />
            <span className="spacer">
              {id} <span className="muted">{build}</span>
            </span>
            <span className="muted">{started !== null && formatDate(BigInt(started))}</span>
          </label>
        ))}
      </div>
    </Card>
  );
}

export function ComparePage() {
  const { session } = useTrace();
  const { settings } = useRoute();
  const list = useQuery<SessionList>('sessions', { revision: null, everyMs: 5000 });
  const before = (settings.before ?? '').split(SEPARATOR).filter(Boolean);
  // A run set against itself would only dilute the difference.
  const after = (settings.after ?? session.id)
    .split(SEPARATOR)
    .filter((id) => id && !before.includes(id));
  const choose = (own: keyof Sides, ids: string[]) => {
    const others = (own === 'before' ? after : before)
      .filter((id) => !ids.includes(id))
      .join(SEPARATOR);
    go({ before: others, after: others, [own]: ids.join(SEPARATOR) });
  };
  const sides = new URLSearchParams([
    ...before.map((id) => ['before', id]),
    ...after.map((id) => ['after', id]),
  ]);
  const ready = before.length > 0 && after.length > 0;
  const diff = useQuery<Diff>(ready ? `diff?${sides.toString()}` : null);

  const choices = ({ sessions }: SessionList) => {
    const alike = sessions.filter(
      (s): s is Session => s.problem === null && s.unit === session.unit,
    );
    if (alike.length < 2) {
      return (
        <Notice title="There is no other session to compare with">
          <p>Open the viewer on several traces, or compare them in a terminal.</p>
          <pre>{'perfzone view before.pz after.pz\nperfzone diff before.pz after.pz'}</pre>
        </Notice>
      );
    }
    return (
      <div className="columns">
        <Side
          title="Before"
          sessions={alike}
          chosen={before}
          onChange={(ids) => choose('before', ids)}
        />
        <Side
          title="After"
          sessions={alike}
          chosen={after}
          onChange={(ids) => choose('after', ids)}
        />
      </div>
    );
  };
  return (
    <div className="page">
      <Answer to={list}>{choices}</Answer>
      {ready && (
        <Answer to={diff}>{(data) => <Comparison diff={data} sides={{ before, after }} />}</Answer>
      )}
    </div>
  );
}
