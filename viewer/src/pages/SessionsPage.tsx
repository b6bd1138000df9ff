// SPDX-License-Identifier: MIT
// The sessions that the server holds.
import { useEffect, useState } from 'react';
import {
  type ServerInfo,
  type Session,
  type SessionList,
  type UnreadableSession,
  onlySession,
} from '../api/types';
import { useQuery } from '../api/useQuery';
import { NOT_MEASURED, countOf, formatAmount, formatDate, formatSize } from '../quantities';
import { StateBadge } from '../shell/StateBadge';
import { TopBar } from '../shell/TopBar';
import { redirectTo, sessionHref } from '../state/route';
import { Card } from '../ui/Card';
import { Filter } from '../ui/Filter';
import { Answer, Notice } from '../ui/Notice';
import { type Column, Table, numberColumn } from '../ui/Table';

const COLUMNS: Column<Session>[] = [
  { title: 'State', value: (s) => s.state, show: (s) => <StateBadge session={s} /> },
  {
    title: 'Program',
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
  { title: 'Build', value: (s) => s.build },
  { title: 'Host', value: (s) => s.host },
  {
    title: 'Started',
    value: (s) => (s.started === null ? null : BigInt(s.started)),
    show: (s) => (s.started === null ? NOT_MEASURED : formatDate(BigInt(s.started))),
  },
  {
    title: 'Length',
    value: (s) => BigInt(s.end),
    show: (s) => formatAmount(s.unit, Number(s.end)),
    numeric: true,
  },
  numberColumn('Zones', (s) => s.zones),
  numberColumn('Lost events', (s) => s.lost_events),
  numberColumn('On disk', (s) => s.disk_bytes, formatSize),
];

function Sessions({ sessions, server }: SessionList & { server: ServerInfo | null }) {
  const [filter, setFilter] = useState('');
  if (sessions.length === 0) {
    const address = server?.intake_address?.replace(/^(0\.0\.0\.0|\[::\])/, location.hostname);
    return (
      <Notice title="No program has connected yet">
        <p>Start one with the address that the server listens on, and it will appear here.</p>
        <pre>PERFZONE_OUTPUT=tcp://{address} ./your-program</pre>
      </Notice>
    );
  }

  const readable = sessions.filter((s): s is Session => s.problem === null);
  const unreadable = sessions.filter((s): s is UnreadableSession => s.problem !== null);
  const live = readable.filter(({ state }) => state === 'live').length;
  const shown = readable.filter(({ id, app, build, host }) =>
    [id, app, build, host].join('\n').toLowerCase().includes(filter.toLowerCase()),
  );
  return (
    <>
      <Card
        title="Sessions"
        hint={`${countOf(readable.length, 'session')}, ${live} live`}
        tools={<Filter text={filter} onChange={setFilter} />}
      >
        <Table
          columns={COLUMNS}
          rows={shown}
          order="-Started"
          onPick={({ id }) => location.assign(sessionHref(id))}
        />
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
  const list = useQuery<SessionList>('sessions', { revision: null, everyMs: 1000 });
  const only = onlySession(server, list.data);
  useEffect(() => {
    document.title = 'perfzone';
    if (only !== null) redirectTo(only);
  }, [only]);

  return (
    <>
      <TopBar />
      {list.data && (isAway || list.error) && (
        <div className="banner" role="alert">
          The server cannot be reached. Reconnecting…
        </div>
      )}
      {server?.intake_problem && <div className="banner">{server.intake_problem}</div>}
      <main>
        <div className="page">
          <Answer to={(server && only === null) || list.error ? list : { ...list, data: null }}>
            {(data) => <Sessions {...data} server={server} />}
          </Answer>
        </div>
      </main>
    </>
  );
}
