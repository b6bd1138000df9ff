// SPDX-License-Identifier: MIT
// The open session, as every page under it sees it.
import { createContext, useContext } from 'react';
import { type Parameters, queryString, sessionPath } from '../api/client';
import type { Catalog, Session } from '../api/types';
import { type Query, useQuery } from '../api/useQuery';
import { formatAmount } from '../quantities';
import { parseRange } from '../time/viewport';
import { useRoute } from './route';

export interface Trace {
  session: Session;
  catalog: Catalog;
}

export const TraceContext = createContext<Trace | null>(null);

export function useTrace(): Trace {
  const trace = useContext(TraceContext);
  if (!trace) throw new Error('no session is open');
  return trace;
}

/** Asks one of the session's routes, and again as the session grows. A null route asks nothing. */
export function useTraceQuery<T>(
  route: string | null,
  parameters: Parameters = {},
  everyMs?: number,
): Query<T> {
  const { session } = useTrace();
  const path = route && sessionPath(session.id, route) + queryString(parameters);
  return useQuery<T>(path, { revision: session.commit, everyMs });
}

/** The range and threads that the reader has narrowed statistics to. */
export function useScope(): Parameters {
  const { settings } = useRoute();
  return { ...parseRange(settings.range), threads: settings.threads };
}

export function useAmountFormat(): (value: number | null) => string {
  const { unit } = useTrace().session;
  return (value) => formatAmount(unit, value);
}
