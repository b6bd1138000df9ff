// SPDX-License-Identifier: MIT
// The timeline, with search results and the selected call beside it.
import type { CallDetail, SearchAnswer } from '../api/types';
import { CallPanel } from '../call/CallPanel';
import { useRoute } from '../state/route';
import { useTraceQuery } from '../state/trace';
import { SearchPanel, useSearchedKind } from './SearchPanel';
import { Timeline } from './Timeline';

const SEARCH_EVERY_MS = 5000;

export function TimelinePage() {
  const { call, q } = useRoute().settings;
  const detail = useTraceQuery<CallDetail>(call ? `calls/${encodeURIComponent(call)}` : null);
  const kind = useSearchedKind();
  const sort = kind === 'message' ? 'start' : 'duration';
  const search = useTraceQuery<SearchAnswer>(
    q ? 'search' : null,
    { q, kind, sort },
    SEARCH_EVERY_MS,
  );
  return (
    <div className="timeline-page">
      <Timeline
        selected={detail.loading ? null : detail.data}
        selecting={Boolean(call) && !detail.error}
        matches={search.data?.calls ?? null}
      />
      {Boolean(call ?? q) && (
        <aside className="side">
          {q && <SearchPanel query={search} />}
          {call && <CallPanel query={detail} />}
        </aside>
      )}
    </div>
  );
}
