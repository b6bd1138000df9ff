// SPDX-License-Identifier: MIT
// The sections of `perfzone report`. A few have a page each; the rest, known or not, share one.
import type { ReactNode } from 'react';
import type { ServerInfo } from '../api/types';
import { useQuery } from '../api/useQuery';
import { formatAmount, formatCount, formatSize } from '../quantities';
import { type Described, isBlank, member } from '../result/described';
import { Result } from '../result/Result';
import { useScope, useTrace, useTraceQuery } from '../state/trace';
import { Figures } from '../ui/Card';
import { Answer, Notice } from '../ui/Notice';
import { ScopeBar } from '../ui/ScopeBar';

const WITH_OWN_PAGE = ['locks', 'memory', 'overhead'];

interface Props {
  name: string;
  /** Says how to record what the answer has none of. */
  advice?: (result: Described) => ReactNode;
}

export function Section({ name, advice }: Props) {
  const query = useTraceQuery<{ result: Described }>(name, { ...useScope(), format: 'described' });
  return (
    <Answer to={query}>
      {({ result }) => (
        <>
          {advice?.(result)}
          <Result record={result} />
        </>
      )}
    </Answer>
  );
}

function SectionPage({ title, children }: { title: string; children: ReactNode }) {
  return (
    <div className="page">
      <ScopeBar>
        <h1>{title}</h1>
      </ScopeBar>
      {children}
    </div>
  );
}

function isSet(record: Described | undefined, flag: string): boolean {
  return record !== undefined && member(record, flag)?.text === 'true';
}

function noLocks(result: Described) {
  if (!isBlank(result)) return null;
  return isSet(result, 'locks_interposed') ? (
    <Notice title="No pthread lock was seen here">
      <p>Mark a lock of any other kind with pz_lock_acquired and pz_lock_releasing.</p>
    </Notice>
  ) : (
    <Notice title="No lock was recorded here">
      <p>Use the wrappers in perfzone/pthread_locks.h, or capture every pthread lock:</p>
      <pre>perfzone record --locks -- ./your-program</pre>
    </Notice>
  );
}

export function LocksPage() {
  return (
    <SectionPage title="Lock contention">
      <Section name="locks" advice={noLocks} />
    </SectionPage>
  );
}

function noAllocations(result: Described) {
  const memory = member(result, 'memory')?.nested;
  if (memory && member(memory, 'pools')?.nested?.rows.length) return null;
  if (isSet(memory, 'partial')) return <Notice title="Retention has dropped these allocations" />;
  return isSet(memory, 'interposed') ? (
    <Notice title="No call of malloc was seen here">
      <p>Mark an allocator of your own with PZ_ALLOC_IN and PZ_FREE_IN.</p>
    </Notice>
  ) : (
    <Notice title="No allocation was recorded here">
      <p>Mark them with PZ_ALLOC and PZ_FREE, or capture every malloc:</p>
      <pre>perfzone record --memory -- ./your-program</pre>
    </Notice>
  );
}

export function MemoryPage() {
  return (
    <SectionPage title="Memory">
      <Section name="memory" advice={noAllocations} />
    </SectionPage>
  );
}

export function OverheadPage() {
  const { session } = useTrace();
  const notice = (
    <Notice title="No cost was reported here">
      Only programs that record with libperfzone measure it.
    </Notice>
  );
  return (
    <SectionPage title="What recording cost">
      <Figures
        figures={{
          'Length of the trace': formatAmount(session.unit, Number(session.end)),
          Zones: formatCount(session.zones),
          'Lost events': formatCount(session.lost_events),
          'On disk': formatSize(session.disk_bytes),
        }}
      />
      <Section name="overhead" advice={(result) => isBlank(result) && notice} />
    </SectionPage>
  );
}

export function ReportPage() {
  const sections = useQuery<ServerInfo>('server').data?.sections ?? [];
  return (
    <SectionPage title="The rest of the report">
      {sections.map((name) => !WITH_OWN_PAGE.includes(name) && <Section key={name} name={name} />)}
      <div className="if-alone">
        <Notice title="Nothing else was recorded here">
          Frames, plots, messages and the like would be listed.
        </Notice>
      </div>
    </SectionPage>
  );
}
