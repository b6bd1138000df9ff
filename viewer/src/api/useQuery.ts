// SPDX-License-Identifier: MIT
// Keeps a component's copy of one answer up to date.
import { useLayoutEffect, useRef, useState } from 'react';
import { type ApiError, asApiError, pause, request } from './client';
import { earlyAnswer } from './early';

const LONGEST_REST_MS = 10_000;

export interface Query<T> {
  data: T | null;
  error: ApiError | null;
  /** The data, if there is any, answers an earlier question. */
  loading: boolean;
}

export interface Freshness {
  /** The question is asked again once this has changed; `null` means all the time. */
  revision?: string | null;
  /** The least time between two askings. */
  everyMs?: number;
  limitMs?: number;
}

interface Outcome<T> {
  path: string | null;
  data: T | null;
  error: ApiError | null;
}

/** A null path asks nothing. Leaving a question closes its connection, which stops the query. */
export function useQuery<T>(
  path: string | null,
  { revision = '', everyMs = 2000, limitMs }: Freshness = {},
): Query<T> {
  const [outcome, setOutcome] = useState<Outcome<T>>(() => {
    const data = earlyAnswer(path) as T | null;
    return { path: data && path, data, error: null };
  });
  const latest = useRef(revision);
  useLayoutEffect(() => {
    latest.current = revision;
  });

  // The server works while the browser paints, not after it.
  useLayoutEffect(() => {
    if (path === null) return undefined;
    const controller = new AbortController();
    const { signal } = controller;
    const left = () => signal.aborted;

    const ask = async (): Promise<boolean> => {
      try {
        const data = await request<T>(path, { signal, limitMs });
        if (!left()) setOutcome({ path, data, error: null });
        return true;
      } catch (caught) {
        if (left()) return true;
        const error = asApiError(caught);
        setOutcome((old) => ({
          path,
          data: error.passing && old.path === path ? old.data : null,
          error,
        }));
        return !error.passing;
      }
    };

    void (async () => {
      let answered: string | null = null;
      let lastTookMs = 0;
      if (earlyAnswer(path)) {
        answered = latest.current;
        await pause(everyMs, signal);
      }
      while (!left()) {
        const wanted = latest.current;
        const began = performance.now();
        let rest = 0;
        if (wanted === null || wanted !== answered) {
          answered = (await ask()) ? wanted : null;
          // A slow question is asked less often, so that watching does not load the server. One
          // slow answer alone may mean that the server stood still, and then the page must catch up.
          const tookMs = performance.now() - began;
          if (answered !== null) rest = Math.min(4 * Math.min(tookMs, lastTookMs), LONGEST_REST_MS);
          lastTookMs = tookMs;
        }
        await pause(Math.max(everyMs, rest), signal);
      }
    })();
    return () => controller.abort();
  }, [path, everyMs, limitMs]);

  if (path === null) return { data: null, error: null, loading: false };
  const loading = outcome.path !== path;
  return { data: outcome.data, error: loading ? null : outcome.error, loading };
}
