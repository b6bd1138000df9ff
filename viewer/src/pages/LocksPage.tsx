// SPDX-License-Identifier: MIT
// Locks by the time they made threads wait, and the zones that were holding them.
import type { Lock, Locks, WaitShare } from '../api/sections';
import { formatAmount } from '../quantities';
import { toCallId, toZone } from '../state/places';
import { amend, go, hrefFor, useRoute } from '../state/route';
import { useScope, useTraceQuery } from '../state/trace';
import { Card } from '../ui/Card';
import { Answer, Notice } from '../ui/Notice';
import { stackColumn } from '../ui/stacks';
import { type Column, Table, barColumn, numberColumn } from '../ui/Table';
import { ZoneLink } from '../ui/ZoneLink';
import { ScopeBar } from '../ui/ScopeBar';

const time = (ns: number | null) => formatAmount('ns', ns);

function lockColumns(locks: Lock[]): Column<Lock>[] {
  const ifAny = (title: string, value: (lock: Lock) => number) =>
    locks.some(value) ? [numberColumn(title, value)] : [];
  return [
    {
      title: 'Lock',
      value: ({ name }) => name,
      show: ({ name }) => <strong>{name}</strong>,
      wide: true,
    },
    numberColumn('Waits', (lock) => lock.waits),
    barColumn('Time waited', locks, (lock) => lock.wait_ns, time),
    numberColumn('p99 wait', (lock) => lock.p99_wait_ns, time),
    numberColumn('Longest wait', (lock) => lock.max_wait_ns, time),
    numberColumn('Holds', (lock) => lock.holds),
    numberColumn('Time held', (lock) => lock.hold_ns, time),
    numberColumn('Longest hold', (lock) => lock.max_hold_ns, time),
    ...ifAny('Failed tries', (lock) => lock.failed_tries),
    ...ifAny('Timeouts', (lock) => lock.timeouts),
    ...ifAny('Still waiting', (lock) => lock.unfinished_waits),
  ];
}

function Shares<Row extends WaitShare>({ first, rows }: { first: Column<Row>; rows: Row[] }) {
  const columns: Column<Row>[] = [
    first,
    numberColumn('Waits', (row) => row.waits),
    barColumn('Time waited', rows, (row) => row.wait_ns, time),
    {
      ...numberColumn('Longest wait', (row: Row) => row.max_wait_ns),
      show: (row) => <a href={hrefFor(toCallId(row.longest_wait_id))}>{time(row.max_wait_ns)}</a>,
    },
  ];
  return (
    <Table
      columns={columns}
      rows={rows}
      order="-Time waited"
      onPick={(row) => go(toCallId(row.longest_wait_id))}
    />
  );
}

const HOLDER_COLUMN: Column<Lock['holders'][number]> = {
  title: 'The holder was in',
  value: ({ zone }) => zone,
  show: ({ zone, known }) =>
    zone ? (
      <ZoneLink name={zone} />
    ) : (
      <span className="muted">{known ? 'no zone' : 'not known'}</span>
    ),
  wide: true,
};

function LockTables({ locks, locks_interposed: interposed }: Locks) {
  const { settings } = useRoute();
  const chosen = locks.find(({ name }) => name === settings.lock) ?? locks[0];
  if (!chosen && interposed) {
    return (
      <Notice title="No pthread lock was seen here">
        <p>Mark a lock of any other kind with pz_lock_acquired and pz_lock_releasing.</p>
      </Notice>
    );
  }
  if (!chosen) {
    return (
      <Notice title="No lock was recorded here">
        <p>Use the wrappers in perfzone/pthread_locks.h, or capture every pthread lock:</p>
        <pre>perfzone record --locks -- ./your-program</pre>
      </Notice>
    );
  }
  return (
    <>
      <Card title="Locks" hint="Pick one to see who held it while others waited">
        <div className="short">
          <Table
            columns={lockColumns(locks)}
            rows={locks}
            linked
            order="-Time waited"
            rowClass={(lock) => (lock === chosen ? 'chosen' : undefined)}
            onPick={({ name }) => amend({ lock: name })}
          />
        </div>
      </Card>
      <Card
        title="Who made others wait"
        hint={`For ${chosen.name}. A row leads to its longest wait.`}
        tools={
          <>
            {chosen.waits > 0 && (
              <a className="button" href={hrefFor(toZone(chosen.name, 'lock_wait'))}>
                All waits
              </a>
            )}
            {chosen.holds > 0 && (
              <a className="button" href={hrefFor(toZone(chosen.name, 'lock_hold'))}>
                All holds
              </a>
            )}
          </>
        }
      >
        {chosen.holders.length > 0 ? (
          <Shares first={HOLDER_COLUMN} rows={chosen.holders} />
        ) : (
          !chosen.partial && <Notice title="No thread had to wait for it" />
        )}
        {chosen.partial && (
          <p className="footnote">
            Retention has dropped some waits. Holders and stacks count only the rest.
          </p>
        )}
      </Card>
      {chosen.stacks.length > 0 && (
        <Card title="Where they waited">
          <Shares first={stackColumn()} rows={chosen.stacks} />
        </Card>
      )}
    </>
  );
}

export function LocksPage() {
  const query = useTraceQuery<Locks>('locks', useScope());
  return (
    <div className="page">
      <ScopeBar>
        <h1>Lock contention</h1>
      </ScopeBar>
      <Answer to={query}>{(data) => <LockTables {...data} />}</Answer>
    </div>
  );
}
