// SPDX-License-Identifier: MIT
// Follows one session as it changes, and finds the server again when it has been away.
import { useLayoutEffect, useState } from 'react';
import { ApiError, asApiError, pause, queryString, request, sessionPath } from './client';
import { earlyAnswer } from './early';
import type { Session, UnreadableSession } from './types';

const UPDATE_MS = 100;
const RETRY_MS = 1000;

export interface LiveSession {
  session: Session | null;
  error: ApiError | null;
}

function earlySession(id: string): Session | null {
  return (earlyAnswer(sessionPath(id)) as { session: Session } | null)?.session ?? null;
}

export function useLiveSession(id: string): LiveSession {
  const [live, setLive] = useState<LiveSession>({ session: earlySession(id), error: null });

  useLayoutEffect(() => {
    const controller = new AbortController();
    const { signal } = controller;
    const left = () => signal.aborted;

    void (async () => {
      let after = earlySession(id)?.commit ?? null;
      while (!left()) {
        try {
          // A browser has six connections to a server, so hidden tabs must not hold any.
          const path: string =
            sessionPath(id) + queryString({ after: document.hidden ? null : after });
          const { session } = await request<{ session: Session | UnreadableSession }>(path, {
            signal,
          });
          if (session.problem !== null) throw new ApiError(422, session.problem);
          if (session.commit !== after) setLive({ session, error: null });
          after = session.commit;
          await pause(document.hidden ? RETRY_MS : UPDATE_MS, signal);
        } catch (caught) {
          if (left()) return;
          const error = asApiError(caught);
          setLive((old) => ({ session: error.passing ? old.session : null, error }));
          after = null;
          await pause(error.passing ? RETRY_MS : 5 * RETRY_MS, signal);
        }
      }
    })();
    return () => controller.abort();
  }, [id]);

  return live;
}
