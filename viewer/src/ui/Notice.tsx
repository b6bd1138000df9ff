// SPDX-License-Identifier: MIT
// What stands in for content that is empty, on its way or refused.
import type { ReactNode } from 'react';
import type { ApiError } from '../api/client';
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
        Open <code>{location.origin + location.pathname}?token=TOKEN</code> once, with the token
        that the server was started with.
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

/** Shows an answer. An earlier one stays, dimmed, while the next is on its way. */
export function Answer<T>({ to, children }: { to: Query<T>; children: (data: T) => ReactNode }) {
  if (to.data === null) return to.error ? <Failure error={to.error} /> : <Working />;
  return (
    <div className="answer" aria-busy={to.loading}>
      {children(to.data)}
    </div>
  );
}
