// SPDX-License-Identifier: MIT
// The range and threads that a page's figures cover.
import type { ReactNode } from 'react';
import type { Covered } from '../api/types';
import { formatAmount, formatInstant } from '../quantities';
import { go, useRoute } from '../state/route';
import { useThreadLabels } from '../state/threads';
import { useTrace } from '../state/trace';
import { type TimeRange, parseRange } from '../time/viewport';
import { IconButton } from './Icon';

export function RangeChip({ range }: { range: TimeRange }) {
  const { unit } = useTrace().session;
  return (
    <span className="chip">
      {formatAmount(unit, Number(range.to - range.from))} from {formatInstant(unit, range.from)}
      <IconButton icon="close" label="Clear the range" onClick={() => go({ range: null })} />
    </span>
  );
}

function ThreadChoice() {
  const { settings } = useRoute();
  const threads = useTrace().catalog.tracks.filter(({ kind }) => kind === 'zone');
  const labels = useThreadLabels();
  const groups = new Map<string, string[]>();
  for (const { id, group_name: group } of threads) {
    if (group && !groups.get(group)?.push(id)) groups.set(group, [id]);
  }

  return (
    <select
      aria-label="Threads"
      value={settings.threads ?? ''}
      onChange={({ target }) => go({ threads: target.value ? target.value : null })}
    >
      <option value="">All threads</option>
      <optgroup label="Threads">
        {threads.map((thread) => (
          <option key={thread.id} value={thread.id}>
            {labels.get(thread.id)}
          </option>
        ))}
      </optgroup>
      {groups.size > 0 && (
        <optgroup label="Groups">
          {[...groups].map(([group, ids]) => (
            <option key={group} value={ids.join(',')}>
              {group}
            </option>
          ))}
        </optgroup>
      )}
    </select>
  );
}

interface Props {
  answer?: Covered | null;
  /** False where the figures belong to no thread. */
  threads?: boolean;
  children?: ReactNode;
}

export function ScopeBar({ answer, threads = true, children }: Props) {
  const { unit } = useTrace().session;
  const range = parseRange(useRoute().settings.range);
  const coverage = answer?.coverage;
  return (
    <div className="scope-bar">
      {children}
      <span className="spacer" />
      {coverage?.widened && (
        <span className="badge warning" title="Retention has kept only summaries of this time">
          widened to {formatInstant(unit, BigInt(coverage.from))} –{' '}
          {formatInstant(unit, BigInt(coverage.to))}
        </span>
      )}
      {range ? (
        <RangeChip range={range} />
      ) : (
        <span className="muted" title="Drag along the timeline's ruler to select a range">
          Whole trace
        </span>
      )}
      {threads && <ThreadChoice />}
    </div>
  );
}
