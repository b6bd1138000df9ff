// SPDX-License-Identifier: MIT
// One session: its tabs, its live state, and the page that is open.
import { type ComponentType, useEffect, useMemo } from 'react';
import { sessionPath } from '../api/client';
import type { Catalog, ServerInfo } from '../api/types';
import { useLiveSession } from '../api/useLiveSession';
import { useQuery } from '../api/useQuery';
import { FramePage } from '../frame/FramePage';
import { ComparePage } from '../pages/ComparePage';
import { FlamePage } from '../pages/FlamePage';
import { LocksPage, MemoryPage, OverheadPage, ReportPage } from '../pages/SectionPages';
import { SqlPage } from '../pages/SqlPage';
import { StallPage } from '../pages/StallPage';
import { StatisticsPage } from '../pages/StatisticsPage';
import { CodePage } from '../pt/CodePage';
import { hrefFor, useRoute } from '../state/route';
import { TraceContext } from '../state/trace';
import { TimelinePage } from '../timeline/TimelinePage';
import { Failure, Notice, Working } from '../ui/Notice';
import { ZonePage } from '../zone/ZonePage';
import { Main } from './Main';
import { PageGuard } from './PageGuard';
import { Remarks } from './Remarks';
import { SearchBox } from './SearchBox';
import { StateBadge } from './StateBadge';
import { TopBar } from './TopBar';

const CATALOG_EVERY_MS = 500;

const PAGES = new Map<string, { tab?: string; Page: ComponentType }>([
  ['timeline', { tab: 'Timeline', Page: TimelinePage }],
  ['statistics', { tab: 'Statistics', Page: StatisticsPage }],
  ['flame', { tab: 'Flame graph', Page: FlamePage }],
  ['locks', { tab: 'Locks', Page: LocksPage }],
  ['memory', { tab: 'Memory', Page: MemoryPage }],
  ['overhead', { tab: 'Overhead', Page: OverheadPage }],
  ['report', { tab: 'Report', Page: ReportPage }],
  ['compare', { tab: 'Compare', Page: ComparePage }],
  ['sql', { tab: 'SQL', Page: SqlPage }],
  ['zone', { Page: ZonePage }],
  ['frame', { Page: FramePage }],
  ['stall', { Page: StallPage }],
  ['code', { Page: CodePage }],
]);

function Tabs({ page }: { page: string }) {
  return (
    <nav className="tabs">
      {[...PAGES].map(
        ([name, { tab }]) =>
          tab && (
            <a key={name} href={hrefFor({ page: name })} aria-current={name === page && 'page'}>
              {tab}
            </a>
          ),
      )}
    </nav>
  );
}

interface Props {
  id: string;
  server: ServerInfo | null;
  isAway: boolean;
}

export function SessionShell({ id, server, isAway }: Props) {
  const { page } = useRoute();
  const { session, error } = useLiveSession(id);
  const catalog = useQuery<Catalog>(sessionPath(id, 'catalog'), {
    revision: session?.commit,
    everyMs: CATALOG_EVERY_MS,
  });
  const trace = useMemo(
    () => session && catalog.data && { session, catalog: catalog.data },
    [session, catalog.data],
  );

  const name = session?.app ? session.app : id;
  useEffect(() => {
    document.title = `${name} · perfzone`;
  }, [name]);

  const Page = PAGES.get(page)?.Page;
  const isStale = isAway || error !== null;
  const failure = error ?? catalog.error;
  return (
    <>
      <TopBar>
        <span className="session-name" title={session?.command}>
          {name} <span className="muted">{session?.build}</span>
        </span>
        {session && !isStale && <StateBadge session={session} />}
        {trace && <Remarks trace={trace} />}
        {trace ? <Tabs page={page} /> : <span className="spacer" />}
        {trace && <SearchBox />}
      </TopBar>
      {trace && isStale && (
        <div className="banner" role="alert">
          The server cannot be reached. Reconnecting… What you see may be out of date.
        </div>
      )}
      {server?.intake_problem && <div className="banner">{server.intake_problem}</div>}
      <Main key={page}>
        {trace ? (
          <TraceContext.Provider value={trace}>
            <PageGuard>
              {Page ? <Page /> : <Notice title="There is no such page">Pick a tab above.</Notice>}
            </PageGuard>
          </TraceContext.Provider>
        ) : failure ? (
          <>
            <Failure error={failure} />
            <a className="centred" href="#/">
              See the sessions on this server
            </a>
          </>
        ) : (
          <Working />
        )}
      </Main>
    </>
  );
}
