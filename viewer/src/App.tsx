// SPDX-License-Identifier: MIT
// Chooses between the list of sessions, the fleet and one session.
import type { ServerInfo } from './api/types';
import { useQuery } from './api/useQuery';
import { FleetPage } from './fleet/FleetPage';
import { SessionsPage } from './pages/SessionsPage';
import { SessionShell } from './shell/SessionShell';
import { FLEET_PAGE, useRoute } from './state/route';

export function App() {
  const { session, page } = useRoute();
  // This question costs the server nothing, so no answer means that it has stopped.
  const { data: server, error } = useQuery<ServerInfo>('server', {
    revision: null,
    everyMs: 2000,
    limitMs: 5000,
  });
  const isAway = error?.passing ?? false;
  if (session === null && page === FLEET_PAGE) return <FleetPage isAway={isAway} />;
  return session === null ? (
    <SessionsPage isAway={isAway} server={server} />
  ) : (
    <SessionShell key={session} id={session} isAway={isAway} server={server} />
  );
}
