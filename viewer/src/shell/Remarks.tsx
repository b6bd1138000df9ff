// SPDX-License-Identifier: MIT
// What the reader should know about a recording before trusting it: loss, damage and notices.
import { countOf } from '../quantities';
import type { Trace } from '../state/trace';
import { Icon } from '../ui/Icon';

export function Remarks({ trace: { session, catalog } }: { trace: Trace }) {
  const lost = countOf(session.lost_events, 'event');
  const remarks = [
    ...(session.lost_events > 0
      ? [`${lost} lost. Calls that a gap touches are marked, and left out of statistics.`]
      : []),
    ...catalog.problems,
    ...catalog.notices,
    ...catalog.counters.flatMap(({ name, problem }) =>
      problem ? [`${name} was not measured: ${problem}`] : [],
    ),
  ];
  if (remarks.length === 0) return null;

  const serious = session.lost_events > 0 || catalog.problems.length > 0;
  return (
    <details className="remarks">
      <summary className={`badge ${serious ? 'warning' : ''}`}>
        <Icon name="info" />
        {session.lost_events > 0 ? `${lost} lost` : countOf(remarks.length, 'note')}
      </summary>
      <ul>
        {remarks.map((remark, index) => (
          <li key={index}>{remark}</li>
        ))}
      </ul>
    </details>
  );
}
