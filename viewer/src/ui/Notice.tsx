// SPDX-License-Identifier: MIT
// What stands in for content that is empty, on its way or refused.
import type { ReactNode } from 'react';
import type { ApiError } from '../api/client';
import type { Covered } from '../api/types';
import type { Query } from '../api/useQuery';

export function Notice({ title, children }: { title: string; children?: ReactNode }) {
  return (
    <div className="notice">
      <h3>{title}</h3>
      {children && <div>{children}</div>}
    </div>
  );
}

export function Failure({ error }: { error: ApiError }) {
  if (error.status === 401) {
    return (
      <Notice title="This server needs a token">
        Open <code>{location.origin + location.pathname}?token=TOKEN</code> once, with the read
        token that the server was started with.
      </Notice>
    );
  }
  return (
    <div className="notice failure" role="alert">
      <h3>{error.message}</h3>
      {error.passing && <div>Trying again…</div>}
    </div>
  );
}

export function Working() {
  return <div className="working" role="progressbar" aria-label="Working" aria-busy="true" />;
}

/** The top bar has what is wrong with the whole trace, and the scope bar an evenly widened range. */
function Lacks({ lacks = [], coverage }: Covered) {
  const shownElsewhere = ['lost_events', 'damage', coverage && 'widened'];
  const namesTraces = new Set(lacks.map(({ trace }) => trace)).size > 1;
  return (
    <>
      {lacks
        .filter(({ cause }) => !shownElsewhere.includes(cause))
        .map(({ trace, message }, index) => (
          <p key={index} className="footnote lack" role="note">
            Partial answer: {namesTraces && `in ${trace}, `}
            {message}.
          </p>
        ))}
    </>
  );
}

/** Shows an answer and what it lacks. An earlier one stays, dimmed, while the next is on its way. */
export function Answer<T>({ to, children }: { to: Query<T>; children: (data: T) => ReactNode }) {
  if (to.data === null) return to.error ? <Failure error={to.error} /> : <Working />;
  return (
    <div className="answer" aria-busy={to.loading}>
      <Lacks {...(to.data as Covered)} />
      {children(to.data)}
    </div>
  );
}
