// SPDX-License-Identifier: MIT
// The sessions that the server holds.
import { useEffect, useState } from 'react';
import type { SessionGroup } from '../api/answers';
import { queryString } from '../api/client';
import {
  SESSIONS_AT_A_TIME,
  type ServerInfo,
  type Session,
  type SessionList,
  type UnreadableSession,
  onlySession,
} from '../api/types';
import { useQuery } from '../api/useQuery';
import { FleetTabs } from '../fleet/FleetTabs';
import { LabelFilter, useConditions, withCondition } from '../fleet/LabelFilter';
import {
  NOT_MEASURED,
  countOf,
  formatAmount,
  formatCount,
  formatDate,
  formatSize,
} from '../quantities';
import { Main } from '../shell/Main';
import { StateBadge } from '../shell/StateBadge';
import { amend, go, redirectTo, sessionHref, useRoute } from '../state/route';
import { Card } from '../ui/Card';
import { Filter } from '../ui/Filter';
import { Answer, Notice } from '../ui/Notice';
import { type Column, Table, numberColumn } from '../ui/Table';

const COLUMNS: Column<Session>[] = [
  { title: 'State', key: 'state', value: (s) => s.state, show: (s) => <StateBadge session={s} /> },
  {
    title: 'Program',
    key: 'app',
    value: (s) => s.app,
    show: (s) => (
      <>
        <a className="strong" href={sessionHref(s.id)}>
          {s.app ? s.app : s.id}
        </a>{' '}
        <span className="muted">{s.id}</span>
      </>
    ),
    wide: true,
  },
  { title: 'Build', key: 'build', value: (s) => s.build },
  { title: 'Host', key: 'host', value: (s) => s.host },
  {
    title: 'Labels',
    value: (s) =>
      s.labels
        .filter(({ name }) => !['app', 'build', 'host'].includes(name))
        .map(({ name, value }) => `${name}=${value}`)
        .join(' '),
  },
  {
    title: 'Started',
    key: 'started',
    value: (s) => (s.started === null ? null : BigInt(s.started)),
    show: (s) => (s.started === null ? NOT_MEASURED : formatDate(BigInt(s.started))),
  },
  {
    title: 'Length',
    key: 'length',
    value: (s) => BigInt(s.end),
    show: (s) => formatAmount(s.unit, Number(s.end)),
    numeric: true,
  },
  { ...numberColumn('Zones', (s) => s.zones), key: 'zones' },
  { ...numberColumn('Lost events', (s) => s.lost_events), key: 'lost_events' },
  { ...numberColumn('On disk', (s) => s.disk_bytes, formatSize), key: 'disk_bytes' },
];

const GROUP_COLUMNS: Column<SessionGroup>[] = [
  numberColumn('Sessions', (group) => group.sessions),
  numberColumn('Live', (group) => group.live),
  {
    title: 'Last started',
    value: ({ last_started }) => (last_started === null ? null : BigInt(last_started)),
    show: ({ last_started }) =>
      last_started === null ? NOT_MEASURED : formatDate(BigInt(last_started)),
  },
  numberColumn('Zones', (group) => group.zones),
  numberColumn('Lost events', (group) => group.lost_events),
  numberColumn('On disk', (group) => group.disk_bytes, formatSize),
];

function Groups({ by, list }: { by: string; list: SessionList }) {
  const cut = list.group_count > list.groups.length;
  return (
    <Card
      title={`By ${by}`}
      hint={`${cut ? `The newest ${formatCount(list.groups.length)} of ` : ''}${countOf(list.group_count, 'value')}; click one to list its sessions`}
    >
      <Table
        columns={[
          {
            title: by,
            key: 'value',
            value: ({ value }) => value,
            show: ({ value }) => value ?? NOT_MEASURED,
            wide: true,
          },
          ...GROUP_COLUMNS,
        ]}
        rows={list.groups}
        order="-Last started"
        onPick={({ value }) => go({ ...withCondition(`${by}=${value ?? ''}`), by: null })}
      />
    </Card>
  );
}

interface Props {
  list: SessionList;
  server: ServerInfo | null;
  onOrder: (order: string) => void;
  onMore: () => void;
}

function Sessions({ list, server, onOrder, onMore }: Props) {
  const { filter = '', by = '' } = useRoute().settings;
  const { sessions } = list;
  if (list.all_count === 0) {
    const address = server?.intake_address?.replace(/^(0\.0\.0\.0|\[::\])/, location.hostname);
    const output = `${server?.intake_uses_tls ? 'tls' : 'tcp'}://${address ?? ''}`;
    return (
      <Notice title="No program has connected yet">
        <p>Start one with the address that the server listens on, and it will appear here.</p>
        <pre>PERFZONE_OUTPUT={output} ./your-program</pre>
      </Notice>
    );
  }

  const readable = sessions.filter((s): s is Session => s.problem === null);
  const unreadable = sessions.filter((s): s is UnreadableSession => s.problem !== null);
  const { count } = list;
  const suggestions = readable.flatMap(({ app, build, host, labels }) => [
    ...Object.entries({ app, build, host }).map(([name, value]) => `${name}=${value}`),
    ...labels.map(({ name, value }) => `${name}=${value}`),
  ]);
  return (
    <>
      <div className="fleet-bar">
        <label>
          Group by{' '}
          <select value={by} onChange={({ target }) => go({ by: target.value || null })}>
            <option value="">nothing</option>
            {list.label_names.map((name) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        </label>
        <LabelFilter suggestions={[...new Set(suggestions)].sort()} />
      </div>
      {by && <Groups by={by} list={list} />}
      <Card
        title="Sessions"
        hint={`${countOf(count - unreadable.length, 'session')}, ${list.live_count} live`}
        tools={<Filter text={filter} onChange={(text) => amend({ filter: text || null })} />}
      >
        <Table
          columns={COLUMNS}
          rows={readable}
          order="-started"
          partial={sessions.length < count}
          onOrder={onOrder}
          onPick={({ id }) => location.assign(sessionHref(id))}
        />
        {sessions.length < count && (
          <button className="more" onClick={onMore}>
            Fetch more of the other {formatCount(count - sessions.length)}
          </button>
        )}
      </Card>
      {unreadable.length > 0 && (
        <Card title="Traces that cannot be read">
          <Table
            columns={[
              { title: 'Trace', value: (s) => s.id },
              { title: 'Problem', value: (s) => s.problem },
            ]}
            rows={unreadable}
          />
        </Card>
      )}
    </>
  );
}

export function SessionsPage({ server, isAway }: { server: ServerInfo | null; isAway: boolean }) {
  const { filter, by } = useRoute().settings;
  const [order, setOrder] = useState('');
  const [limit, setLimit] = useState(SESSIONS_AT_A_TIME);
  const sorting = order
    ? { sort: order.replace(/^-/, ''), order: order.startsWith('-') ? 'desc' : 'asc' }
    : {};
  const question = { limit, where: useConditions(), q: filter, by, ...sorting };
  const list = useQuery<SessionList>(`sessions${queryString(question)}`, {
    revision: null,
    everyMs: 1000,
  });
  const only = onlySession(server, list.data);
  useEffect(() => {
    document.title = 'perfzone';
    if (only !== null) redirectTo(only);
  }, [only]);

  return (
    <>
      <FleetTabs />
      {list.data && (isAway || list.error) && (
        <div className="banner" role="alert">
          The server cannot be reached. Reconnecting…
        </div>
      )}
      {server?.intake_problem && <div className="banner">{server.intake_problem}</div>}
      <Main>
        <div className="page">
          <Answer to={(server && only === null) || list.error ? list : { ...list, data: null }}>
            {(data) => (
              <Sessions
                list={data}
                server={server}
                onOrder={(to) => setOrder(to === 'Labels' || to === '-Labels' ? '' : to)}
                onMore={() => setLimit(5 * limit)}
              />
            )}
          </Answer>
        </div>
      </Main>
    </>
  );
}
