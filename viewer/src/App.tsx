// SPDX-License-Identifier: MIT
// Chooses between the list of sessions and one session.
import type { ServerInfo } from './api/types';
import { useQuery } from './api/useQuery';
import { SessionsPage } from './pages/SessionsPage';
import { SessionShell } from './shell/SessionShell';
import { useRoute } from './state/route';

export function App() {
  const { session } = useRoute();
  // This question costs the server nothing, so no answer means that it has stopped.
  const { data: server, error } = useQuery<ServerInfo>('server', {
    revision: null,
    everyMs: 2000,
    limitMs: 5000,
  });
  const isAway = error?.passing ?? false;
  return session === null ? (
    <SessionsPage isAway={isAway} server={server} />
  ) : (
    <SessionShell key={session} id={session} isAway={isAway} server={server} />
  );
}
