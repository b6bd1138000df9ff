// SPDX-License-Identifier: MIT
// Whether a session is live, paused, ended or lost.
import type { Session } from '../api/types';

const MEANINGS = {
  live: 'The program is recording',
  paused: 'The program runs, but recording is paused',
  ended: 'The recording is complete',
  lost: 'The program went away without ending its recording',
};

export function StateBadge({ session }: { session: Session }) {
  const state = session.state === 'live' && session.paused ? 'paused' : session.state;
  return (
    <span className={`badge state ${state}`} title={MEANINGS[state]}>
      {state}
    </span>
  );
}
