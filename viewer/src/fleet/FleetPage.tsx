// SPDX-License-Identifier: MIT
// A zone's durations over time across all processes, by label, and the way from a spike to a call.
import { useEffect, useId } from 'react';
import type { FleetChart, FleetLabels, FleetReport, FleetWhy, FleetZone } from '../api/answers';
import { type Parameters, queryString } from '../api/client';
import { useQuery } from '../api/useQuery';
import { NOT_MEASURED, countOf, formatAmount, formatCount } from '../quantities';
import { Main } from '../shell/Main';
import { go, useRoute } from '../state/route';
import { Card } from '../ui/Card';
import { Choice } from '../ui/Choice';
import { Answer, Notice } from '../ui/Notice';
import { type Column, Table, numberColumn } from '../ui/Table';
import { Swatch } from '../ui/ZoneLink';
import { FleetTabs } from './FleetTabs';
import { FleetWhyCard } from './FleetWhyCard';
import { LabelFilter, useConditions, withCondition } from './LabelFilter';
import { FIGURES, type Figure, LatencyChart } from './LatencyChart';
import { type Period, apiTime, describePeriod, parsePeriod, periodText, placeHref } from './places';

const RANGES = {
  '15m': '15 min',
  '1h': 'Hour',
  '6h': '6 hours',
  '1d': 'Day',
  '7d': 'Week',
  all: 'All',
};
const KINDS = { zone: 'Zones', async: 'Async spans', frame: 'Frames' };
const LIVE = { revision: null, everyMs: 5000 };
const SUGGESTED_VALUES = 50;

const duration = (value: number | null) => formatAmount('ns', value);

const NAME_COLUMN: Column<FleetZone> = {
  title: 'Zone',
  value: ({ name }) => name,
  show: ({ name }) => (
    <>
      <Swatch name={name} />
      {name}
    </>
  ),
  wide: true,
};

const FIGURE_COLUMNS: Column<FleetZone>[] = [
  numberColumn('Calls', (row) => row.count),
  numberColumn('Total', (row) => row.total_ns, duration),
  numberColumn('p50', (row) => row.p50_ns, duration),
  numberColumn('p99', (row) => row.p99_ns, duration),
  {
    title: 'Max',
    help: 'Opens the slowest call',
    value: (row) => row.max_ns,
    show: ({ max_ns, slowest }) =>
      slowest ? (
        <a href={placeHref(slowest)} onClick={(event) => event.stopPropagation()}>
          {duration(max_ns)}
        </a>
      ) : (
        duration(max_ns)
      ),
    numeric: true,
  },
];

function timeParameters({ from, to }: Period): Parameters {
  return { since: apiTime(from), until: apiTime(to) };
}

function groupValue({ by }: FleetZone): string {
  const [value] = Object.values(by ?? {}) as (string | number | null)[];
  return String(value ?? '');
}

function GroupBy({ by, names }: { by: string; names: string[] }) {
  const listId = useId();
  const choose = (name: string) => name !== by && go({ by: name });
  return (
    <label>
      By{' '}
      <input
        key={by}
        type="search"
        placeholder="nothing"
        title="A label or an argument"
        spellCheck={false}
        list={listId}
        defaultValue={by}
        onChange={({ target }) => names.includes(target.value) && choose(target.value)}
        onBlur={({ target }) => choose(target.value.trim())}
        onKeyDown={({ key, currentTarget }) =>
          key === 'Enter' && choose(currentTarget.value.trim())
        }
      />
      <datalist id={listId}>
        {names.map((name) => (
          <option key={name} value={name} />
        ))}
      </datalist>
    </label>
  );
}

interface ZoneProps {
  zone: string;
  by: string;
  scope: Parameters;
}

function ZoneCards({ zone, by, scope }: ZoneProps) {
  const { settings } = useRoute();
  const figure = (settings.figure ?? '') in FIGURES ? (settings.figure as Figure) : 'p99';
  const picked = parsePeriod(settings.spike);
  const question = { ...scope, name: zone, by: by || null };
  const chart = useQuery<FleetChart>(`fleet/chart${queryString(question)}`, LIVE);
  const groups = useQuery<FleetReport>(by ? `fleet/report${queryString(question)}` : null, LIVE);
  const why = useQuery<FleetWhy>(
    picked && `fleet/why${queryString({ ...question, by: null, ...timeParameters(picked) })}`,
  );
  const whyTools = picked && (
    <>
      <button onClick={() => go({ since: periodText(picked), spike: null })}>Zoom in</button>
      <button onClick={() => go({ spike: null })}>Close</button>
    </>
  );
  return (
    <>
      <Card
        title={`${zone} over time`}
        hint="Click a spike, or drag across it, to ask why. Dashed lines are deploys."
        tools={
          <Choice
            label="Figure"
            options={FIGURES}
            value={figure}
            onChange={(to) => go({ figure: to })}
          />
        }
      >
        <Answer to={chart}>
          {(data) =>
            data.lines.length === 0 ? (
              <Notice title="This zone has no calls here" />
            ) : (
              <LatencyChart
                chart={data}
                figure={figure}
                picked={picked}
                onPick={(period) => go({ spike: periodText(period) })}
              />
            )
          }
        </Answer>
      </Card>
      {picked && <FleetWhyCard query={why} hint={describePeriod(picked)} tools={whyTools} />}
      {by && (
        <Card title={`${zone} by ${by}`} hint="Click a row to keep only its calls">
          <Answer to={groups}>
            {({ zones }) => (
              <Table
                columns={[
                  {
                    title: by,
                    key: 'group',
                    value: (row) => groupValue(row) || null,
                    show: (row) => groupValue(row) || NOT_MEASURED,
                    wide: true,
                  },
                  ...FIGURE_COLUMNS,
                ]}
                rows={zones}
                order="-Total"
                onPick={(row) => go(withCondition(`${by}=${groupValue(row)}`))}
              />
            )}
          </Answer>
        </Card>
      )}
    </>
  );
}

export function FleetPage({ isAway }: { isAway: boolean }) {
  const { settings } = useRoute();
  const since = settings.since ?? '1h';
  const zoomed = parsePeriod(since);
  const time = zoomed ? timeParameters(zoomed) : { since: since === 'all' ? null : since };
  const scope = { ...time, kind: settings.kind, where: useConditions() };
  const labels = useQuery<FleetLabels>(`fleet/labels${queryString(time)}`, LIVE).data?.labels;
  const report = useQuery<FleetReport>(`fleet/report${queryString(scope)}`, LIVE);
  useEffect(() => {
    document.title = 'Fleet · perfzone';
  }, []);

  const names = labels?.map(({ name }) => name) ?? [];
  const by = settings.by ?? (names.includes('build') ? 'build' : '');
  const suggestions = (labels ?? []).flatMap(({ name, values }) =>
    values.slice(0, SUGGESTED_VALUES).map(({ value }) => `${name}=${value}`),
  );
  // The outermost zone has the greatest total, but one call of it draws no line.
  const zones = report.data?.zones ?? [];
  const often = zones.find(({ count }) => count > 2 * (report.data?.scope.processes ?? 0));
  const zone = settings.zone ?? (often ?? zones[0])?.name;

  return (
    <>
      <FleetTabs />
      {isAway && (
        <div className="banner" role="alert">
          The server cannot be reached. Reconnecting…
        </div>
      )}
      <Main>
        <div className="page">
          <div className="fleet-bar">
            <Choice<string>
              label="Time"
              options={RANGES}
              value={since}
              onChange={(to) => go({ since: to, spike: null })}
            />
            {zoomed && <span className="muted">{describePeriod(zoomed)}</span>}
            <GroupBy by={by} names={names} />
            <LabelFilter suggestions={suggestions} />
          </div>
          {zone !== undefined && labels && <ZoneCards zone={zone} by={by} scope={scope} />}
          <Card
            title="Zones"
            tools={
              <Choice<string>
                label="Kind"
                options={KINDS}
                value={settings.kind ?? 'zone'}
                onChange={(kind) => go({ kind, zone: null })}
              />
            }
            hint={
              report.data &&
              `${countOf(report.data.scope.sessions, 'session')}; ${formatCount(report.data.lost_events)} lost events`
            }
          >
            <Answer to={report}>
              {(data) =>
                data.zones.length === 0 ? (
                  <Notice title="No call matches">
                    {since !== 'all' && (
                      <button onClick={() => go({ since: 'all' })}>Look at all time</button>
                    )}
                  </Notice>
                ) : (
                  <Table
                    columns={[NAME_COLUMN, ...FIGURE_COLUMNS]}
                    rows={data.zones}
                    order="-Total"
                    rowClass={({ name }) => (name === zone ? 'picked' : undefined)}
                    onPick={({ name }) => go({ zone: name })}
                  />
                )
              }
            </Answer>
          </Card>
        </div>
      </Main>
    </>
  );
}
