// SPDX-License-Identifier: MIT
// Chooses between the list of sessions and one session.
import type { ServerInfo } from './api/types';
import { useQuery } from './api/useQuery';
import { SessionsPage } from './pages/SessionsPage';
import { SessionShell } from './shell/SessionShell';
import { useRoute } from './state/route';

export function App() {
  const { session } = useRoute();
  const server = useQuery<ServerInfo>('server', { revision: null, everyMs: 5000 }).data;
  return session === null ? (
    <SessionsPage server={server} />
  ) : (
    <SessionShell key={session} id={session} server={server} />
  );
}
