// SPDX-License-Identifier: MIT
// The timeline, with search results and the selected call beside it.
import type { CallDetail, CriticalPath } from '../api/answers';
import { CallPanel } from '../call/CallPanel';
import { useRoute } from '../state/route';
import { useTraceQuery } from '../state/trace';
import { SearchPanel, useSearch } from './SearchPanel';
import { Timeline } from './Timeline';

export function TimelinePage() {
  const { call, q } = useRoute().settings;
  const detail = useTraceQuery<CallDetail>(call ? `calls/${encodeURIComponent(call)}` : null);
  const selected = detail.loading ? null : detail.data;
  const found = useTraceQuery<CriticalPath>(selected && 'critical_path', { call });
  const path = (found.loading ? null : found.data?.steps) ?? [];
  const search = useSearch();
  return (
    <div className="timeline-page">
      <Timeline
        selected={selected}
        selecting={Boolean(call) && !detail.error}
        hops={path}
        matches={search.data?.calls ?? []}
      />
      {Boolean(call ?? q) && (
        <aside className="side">
          {q && <SearchPanel query={search} />}
          {call && <CallPanel query={detail} path={path} />}
        </aside>
      )}
    </div>
  );
}
