// SPDX-License-Identifier: MIT
// Memory by pool, by the zone that allocated it and by call stack.
import type { Memory, MemoryUse, Pool } from '../api/sections';
import { formatCount, formatSize } from '../quantities';
import { toZone } from '../state/places';
import { hrefFor } from '../state/route';
import { useScope, useTrace, useTraceQuery } from '../state/trace';
import { Card } from '../ui/Card';
import { Answer, Notice } from '../ui/Notice';
import { stackColumn } from '../ui/stacks';
import { type Column, Table, barColumn, numberColumn } from '../ui/Table';
import { ZoneLink } from '../ui/ZoneLink';
import { ScopeBar } from '../ui/ScopeBar';

type Report = Memory['memory'];

/** What was never freed is known only once the recording has ended. */
function amountColumns<Row extends MemoryUse>(rows: Row[], final: boolean): Column<Row>[] {
  return [
    numberColumn('Allocations', (row) => row.allocations),
    barColumn('Allocated', rows, (row) => row.allocated_bytes, formatSize),
    numberColumn('Never freed', (row) => (final ? row.never_freed : null), formatCount),
    barColumn(
      'Bytes never freed',
      rows,
      (row) => (final ? row.never_freed_bytes : null),
      formatSize,
    ),
  ];
}

/** A pool may be carved from another, so a row never adds pools up. */
function shareColumns<Row extends MemoryUse & { pool: string }>(rows: Row[], final: boolean) {
  const poolColumn: Column<Row> = { title: 'Pool', value: ({ pool }) => pool };
  return [poolColumn, ...amountColumns(rows, final)];
}

function Allocations(report: Report) {
  const { interposed, final, has_gaps: gaps, partial, pools, zones, stacks } = report;
  const { processes } = useTrace().catalog;
  if (pools.length === 0 && partial)
    return <Notice title="Retention has dropped these allocations" />;
  if (pools.length === 0 && interposed) {
    return (
      <Notice title="No call of malloc was seen here">
        <p>Mark an allocator of your own with PZ_ALLOC_IN and PZ_FREE_IN.</p>
      </Notice>
    );
  }
  if (pools.length === 0) {
    return (
      <Notice title="No allocation was recorded here">
        <p>Mark them with PZ_ALLOC and PZ_FREE, or capture every malloc:</p>
        <pre>perfzone record --memory -- ./your-program</pre>
      </Notice>
    );
  }

  const poolColumns: Column<Pool>[] = [
    {
      title: 'Pool',
      value: ({ name }) => name,
      show: ({ name, process_id: id }) => (
        <>
          <a href={hrefFor(toZone(name, 'allocation'))}>{name}</a>{' '}
          {processes.length > 1 && (
            <span className="muted">{processes.find((one) => one.id === id)?.name}</span>
          )}
        </>
      ),
      wide: true,
    },
    numberColumn('Peak', (pool) => pool.peak_bytes, formatSize),
    numberColumn('Live at the end', (pool) => pool.live_bytes, formatSize),
    ...amountColumns(pools, final),
  ];
  const zoneColumn: Column<Report['zones'][number]> = {
    title: 'Zone',
    value: ({ zone }) => zone,
    show: ({ zone }) =>
      zone ? <ZoneLink name={zone} /> : <span className="muted">outside any zone</span>,
    wide: true,
  };
  const caveats = [
    !final && 'Until the recording ends, only allocations that were freed are counted.',
    partial && 'Retention has dropped some allocations, and only the rest are counted.',
    gaps && 'The recording has gaps, so some frees may be missing.',
  ];
  return (
    <>
      <Card title="Pools" hint={caveats.filter(Boolean).join(' ')}>
        <Table columns={poolColumns} rows={pools} linked order="-Peak" />
      </Card>
      <Card title="By zone" hint="The innermost zone at each allocation">
        <Table columns={[zoneColumn, ...shareColumns(zones, final)]} rows={zones} />
      </Card>
      {stacks.length > 0 && (
        <Card title="By call stack">
          <Table columns={[stackColumn(), ...shareColumns(stacks, final)]} rows={stacks} />
        </Card>
      )}
    </>
  );
}

function Resident({ resident }: Report) {
  const { processes } = useTrace().catalog;
  if (resident.length === 0) return null;
  const columns: Column<Report['resident'][number]>[] = [
    {
      title: 'Process',
      value: (row) => processes.find(({ id }) => id === row.process_id)?.name ?? null,
      wide: true,
    },
    numberColumn('Peak', (row) => row.peak_bytes, formatSize),
    numberColumn('At the end', (row) => row.last_bytes, formatSize),
  ];
  return (
    <Card title="Resident size" hint="Sampled, and with the recording's own buffer in it">
      <Table columns={columns} rows={resident} />
    </Card>
  );
}

export function MemoryPage() {
  const query = useTraceQuery<Memory>('memory', useScope());
  return (
    <div className="page">
      <ScopeBar>
        <h1>Memory</h1>
      </ScopeBar>
      <Answer to={query}>
        {({ memory }) => (
          <>
            <Allocations {...memory} />
            <Resident {...memory} />
          </>
        )}
      </Answer>
    </div>
  );
}
