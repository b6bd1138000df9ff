// SPDX-License-Identifier: MIT
// Statistics by zone, by site and by group.
import type { Group as GroupRow, Groups, Stats, StatsRow } from '../api/answers';
import { type Catalog, amount } from '../api/types';
import { formatIpc, formatNumber, formatSource } from '../quantities';
import { toZone } from '../state/places';
import { amend, go, hrefFor, useRoute } from '../state/route';
import { useAmountFormat, useScope, useTrace, useTraceQuery } from '../state/trace';
import { Card } from '../ui/Card';
import { Choice } from '../ui/Choice';
import { Filter } from '../ui/Filter';
import { Answer, Notice } from '../ui/Notice';
import { type Column, Table, barColumn, numberColumn } from '../ui/Table';
import { ZoneLink } from '../ui/ZoneLink';
import { ScopeBar } from '../ui/ScopeBar';

const WAYS = {
  name: 'Zones',
  site: 'Source lines',
  group: 'Groups',
  async: 'Async',
  frame: 'Frames',
};

/** An order that the `stats` route can give, as the table writes it. */
const SERVER_ORDER = /^(-?)(name|count|total|self|min|p50|p99|max|incomplete|counter:.*)$/;

type Way = keyof typeof WAYS;

function counterOf(row: StatsRow, name: string) {
  return row.counters.find((counter) => counter.name === name && counter.calls > 0);
}

function perCall(row: StatsRow, name: string): number | null {
  const counter = counterOf(row, name);
  return counter && counter.total !== null ? counter.total / counter.calls : null;
}

/** Only where both were measured on as many calls, or the ratio would mix different calls. */
function ipcOf(row: StatsRow, pair: Catalog['ipc']): number | null {
  if (!pair) return null;
  const [instructions, cycles] = [counterOf(row, pair.instructions), counterOf(row, pair.cycles)];
  if (!instructions?.total || !cycles?.total || instructions.calls !== cycles.calls) return null;
  return instructions.total / cycles.total;
}

function estimateMark(row: StatsRow, names: string[]): string {
  return names.some((name) => counterOf(row, name)?.estimated_calls) ? '≈ ' : '';
}

function counterColumns(rows: StatsRow[], pair: Catalog['ipc']): Column<StatsRow>[] {
  const names = new Set(rows.flatMap((row) => row.counters.map(({ name }) => name)));
  const columns = [...names].map((name): Column<StatsRow> => ({
    title: `${name} / call`,
    key: `counter:${name}`,
    help: 'The mean over the calls on which it was measured; ≈ marks estimates',
    value: (row) => perCall(row, name),
    show: (row) => estimateMark(row, [name]) + formatNumber(perCall(row, name)),
    numeric: true,
  }));
  const ipc = (row: StatsRow) => ipcOf(row, pair);
  if (pair && rows.some((row) => ipc(row) !== null))
    columns.push({
      ...numberColumn('IPC', ipc),
      key: 'counter:ipc',
      show: (row) => estimateMark(row, [pair.instructions, pair.cycles]) + formatIpc(ipc(row)),
    });
  return columns;
}

function ZoneTable({ rows, row_count: count, way }: Stats & { way: Way }) {
  const format = useAmountFormat();
  const { ipc } = useTrace().catalog;
  const kind = way === 'async' || way === 'frame' ? way : 'zone';
  const partial = count > rows.length;
  const lastOfName = new Map(rows.map((row) => [row.name, row]));
  const shared = new Set(rows.flatMap((row) => (lastOfName.get(row.name) === row ? [] : row.name)));
  const placeOf = ({ name, site_id: site }: StatsRow) => ({
    ...toZone(name, kind),
    site: way === 'site' && (partial || shared.has(name)) ? site : null,
  });
  const keyed = (key: string, column: Column<StatsRow>) => ({ ...column, key });
  const spread = (title: string, key: 'min' | 'p50' | 'p99' | 'max') =>
    keyed(
      key,
      numberColumn(title, (row) => amount(row, key), format),
    );
  const sum = (title: string, key: 'total' | 'self') =>
    keyed(
      key,
      barColumn(title, rows, (row) => amount(row, key), format),
    );
  const columns: Column<StatsRow>[] = [
    {
      title: 'Name',
      key: 'name',
      value: (row) => row.name,
      show: (row) => (
        <>
          <ZoneLink name={row.name} href={hrefFor(placeOf(row))} />{' '}
          <span className="muted">{way === 'site' ? formatSource(row) : row.group_name}</span>
        </>
      ),
      wide: true,
    },
    keyed(
      'count',
      numberColumn('Calls', (row) => row.count),
    ),
    sum('Total', 'total'),
    ...(kind === 'zone' ? [sum('Self', 'self')] : []),
    spread('Min', 'min'),
    spread('Median', 'p50'),
    spread('p99', 'p99'),
    spread('Max', 'max'),
    ...counterColumns(rows, ipc),
  ];
  if (rows.some((row) => row.incomplete > 0)) {
    const help = 'Calls with an end that is not known; they are in no other column';
    columns.push({
      ...numberColumn('Incomplete', (row: StatsRow) => row.incomplete),
      key: 'incomplete',
      help,
    });
  }
  return (
    <Table
      columns={columns}
      rows={rows}
      linked
      order="-total"
      partial={partial}
      onPick={(row) => go(placeOf(row))}
    />
  );
}

function GroupTable({ rows }: { rows: GroupRow[] }) {
  const format = useAmountFormat();
  const counters = new Set(rows.flatMap((row) => row.counters.map(({ name }) => name)));
  const columns: Column<GroupRow>[] = [
    { title: 'Name', value: (row) => row.name, wide: true },
    numberColumn('Calls', (row) => row.count),
    barColumn('Total', rows, (row) => amount(row, 'total'), format),
    barColumn('Self', rows, (row) => amount(row, 'self'), format),
    ...[...counters].map((name) =>
      numberColumn<GroupRow>(
        `${name}, self`,
        (row) => row.counters.find((counter) => counter.name === name)?.self ?? null,
        formatNumber,
      ),
    ),
  ];
  return <Table columns={columns} rows={rows} linked order="-Total" />;
}

type Rows = Stats | Groups;

function AnyTable({ data, way, filter }: { data: Rows; way: Way; filter: string }) {
  const matches = ({ name }: { name: string }) => name.toLowerCase().includes(filter.toLowerCase());
  if ('groups' in data) {
    if (data.groups.length > 0) return <GroupTable rows={data.groups.filter(matches)} />;
    return (
      <Notice title="No zone here is in a group">
        Give zones one with <code>PZ_ZONE_IN("render/shadows", "name")</code>.
      </Notice>
    );
  }
  if (data.rows.length > 0) return <ZoneTable {...data} way={way} />;
  return (
    <Notice title="Nothing of this kind ends here">Try another range, thread or filter.</Notice>
  );
}

export function StatisticsPage() {
  const { settings } = useRoute();
  const { filter = '' } = settings;
  const [, minus, sort] = SERVER_ORDER.exec(settings.sort ?? '') ?? [];
  const way = (Object.keys(WAYS) as Way[]).find((known) => known === settings.by) ?? 'name';
  const ofThreads = way !== 'async' && way !== 'frame';
  const { threads, ...range } = useScope();
  const query = useTraceQuery<Rows>(way === 'group' ? 'groups' : 'stats', {
    ...range,
    ...(ofThreads ? { threads } : { kind: way }),
    by: way === 'site' ? way : null,
    q: filter,
    sort,
    order: sort && (minus ? 'desc' : 'asc'),
  });

  return (
    <div className="page">
      <ScopeBar answer={query.data} threads={ofThreads}>
        <Choice label="Rows" options={WAYS} value={way} onChange={(by) => go({ by })} />
      </ScopeBar>
      <Card
        title={WAYS[way]}
        hint={
          way === 'group'
            ? 'Nested zones of one group count once'
            : 'Pick a row for its histogram, its slow calls and their cause'
        }
        tools={<Filter text={filter} onChange={(text) => amend({ filter: text || null })} />}
      >
        <Answer to={query}>{(data) => <AnyTable data={data} way={way} filter={filter} />}</Answer>
      </Card>
    </div>
  );
}
