// SPDX-License-Identifier: MIT
// A function's calls, grouped by the path they took through it.
import type {
  PtLoop,
  PtParting,
  PtPath as Path,
  PtPaths as Paths,
  PtSpread as Spread,
} from '../api/answers';
import { NOT_MEASURED, countOf, formatCount, formatNumber, formatSource } from '../quantities';
import { type Change, go, hrefFor } from '../state/route';
import { useScope, useTraceQuery } from '../state/trace';
import { Card } from '../ui/Card';
import { Answer } from '../ui/Notice';
import { type Column, Table, barColumn } from '../ui/Table';

/** More than a function can have, so that sorting reaches them all. */
const ALL_PATHS = 100_000;

function placeText(place: PtLoop | PtParting): string {
  return place.file ? formatSource(place) : place.address;
}

function spreadText(spread: Spread | null): string {
  if (!spread) return NOT_MEASURED;
  const { min, mean, max } = spread;
  return (
    formatNumber(mean) + (min === max ? '' : ` (${formatNumber(min)} to ${formatNumber(max)})`)
  );
}

function spreadColumn(title: string, of: (path: Path) => Spread | null): Column<Path> {
  return {
    title,
    value: (path) => of(path)?.mean ?? null,
    show: (path) => spreadText(of(path)),
    numeric: true,
  };
}

function Parting({ at }: { at: Path['parts_at'] }) {
  if (!at) return <span className="muted">This is the commonest path</span>;
  return (
    <span title={`${at.address} ${at.text}`}>
      {placeText(at)}{' '}
      {at.taken !== null && <span className="badge">{at.taken ? 'taken' : 'not taken'}</span>}{' '}
      <span className="mono muted">{at.source ?? at.text}</span>
    </span>
  );
}

function toCode(path: Path): Change {
  return { page: 'code', call: path.slowest_call_id, view: null, follow: null };
}

function columnsFor(paths: Path[], narrowed: boolean): Column<Path>[] {
  return [
    {
      title: 'Path',
      value: ({ path }) => path,
      show: (path) => <a href={hrefFor(toCode(path))}>Path {path.path}</a>,
    },
    barColumn('Calls', paths, ({ calls }) => calls, formatCount),
    spreadColumn('Instructions', ({ instructions }) => instructions),
    ...(paths.some(({ cycles }) => cycles) ? [spreadColumn('Cycles', ({ cycles }) => cycles)] : []),
    {
      title: 'Parts from the commonest at',
      value: ({ parts_at: at }) => at?.address ?? null,
      show: (path) => <Parting at={path.parts_at} />,
      wide: true,
    },
    {
      title: narrowed ? 'Loop trips, whole trace' : 'Loop trips',
      value: ({ loops }) =>
        loops
          .slice(0, 2)
          .map((loop) => `${placeText(loop)}: ${spreadText(loop.trips)}`)
          .join(', ') + (loops.length > 2 ? '…' : ''),
    },
    {
      title: 'Callers',
      value: ({ callers }) =>
        callers
          .slice(0, 2)
          .map(({ name }) => name ?? 'not traced')
          .join(', ') + (callers.length > 2 ? '…' : ''),
    },
  ];
}

function hintFor({ calls, incomplete_calls: incomplete, other_calls: other }: Paths): string {
  const notes = [
    countOf(calls, 'call'),
    incomplete > 0 && `${formatCount(incomplete)} incomplete`,
    other > 0 && `${formatCount(other)} on rarer paths`,
  ];
  return `${notes.filter(Boolean).join(', ')}. Pick a path for its instructions.`;
}

export function PathsCard({ name, chosen }: { name: string; chosen?: number }) {
  const scope = useScope();
  const query = useTraceQuery<Paths>('pt/paths', { ...scope, name, limit: ALL_PATHS });
  return (
    <Card title="Paths" hint={query.data && hintFor(query.data)}>
      <Answer to={query}>
        {({ paths }) => (
          <div className="short">
            <Table
              columns={columnsFor(
                paths,
                Object.values(scope).some((bound) => bound !== undefined),
              )}
              rows={paths}
              order="Path"
              rowClass={({ path }) => (path === chosen ? 'chosen' : undefined)}
              onPick={(path) => go(toCode(path))}
            />
          </div>
        )}
      </Answer>
    </Card>
  );
}
