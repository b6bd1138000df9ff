// SPDX-License-Identifier: MIT
// Names and calls that match the search, a page at a time.
import { useEffect, useRef } from 'react';
import type { Call, SearchAnswer } from '../api/answers';
import { amount } from '../api/types';
import type { Query } from '../api/useQuery';
import { countOf, formatCount } from '../quantities';
import { toCall } from '../state/places';
import { amend, go, hrefFor, useRoute } from '../state/route';
import { useAmountFormat, useTrace, useTraceQuery } from '../state/trace';
import { useKeys } from '../state/useKeys';
import { Choice } from '../ui/Choice';
import { IconButton } from '../ui/Icon';
import { hasDuration, kindTitle, useKind } from '../ui/kinds';
import { Answer, Notice } from '../ui/Notice';
import { Swatch, ZoneLink } from '../ui/ZoneLink';

const EVERY_MS = 5000;
const PAGE_CALLS = 50;
/** The server lists no further. */
const MOST_CALLS = 10_000;

function useOffset(): number {
  const { skip } = useRoute().settings;
  return /^\d+$/.test(skip ?? '') ? Math.min(Number(skip), MOST_CALLS - PAGE_CALLS) : 0;
}

export function useSearch(): Query<SearchAnswer> {
  const { q, in: kind, first: sort } = useRoute().settings;
  const page = { offset: useOffset(), limit: PAGE_CALLS };
  return useTraceQuery<SearchAnswer>(q ? 'search' : null, { q, kind, sort, ...page }, EVERY_MS);
}

function Match({ call }: { call: Call }) {
  const format = useAmountFormat();
  const isSelected = useRoute().settings.call === call.id;
  const kind = useKind(call.kind);
  const link = useRef<HTMLAnchorElement>(null);
  useEffect(() => {
    if (isSelected) link.current?.scrollIntoView({ block: 'nearest' });
  }, [isSelected]);

  return (
    <a ref={link} className="line match" href={hrefFor(toCall(call))} aria-current={isSelected}>
      <span className="spacer" title={call.text}>
        <Swatch name={call.name} />
        {call.kind !== 'message' && call.name} <span className="muted">{call.text}</span>
      </span>
      {call.kind !== 'zone' && <span className="muted">{kindTitle(call.kind).toLowerCase()}</span>}
      <span className={call.complete ? '' : 'warning'}>
        {hasDuration(kind)
          ? `${format(amount(call, 'duration'))}${call.unfinished ? ' so far' : ''}`
          : `at ${format(Number(call.start))}`}
      </span>
    </a>
  );
}

function Matches({ answer: { calls, more }, loading }: { answer: SearchAnswer; loading: boolean }) {
  const offset = useOffset();
  const { call: selected } = useRoute().settings;
  const canTurn = (by: number) => (by < 0 ? offset > 0 : more && offset + PAGE_CALLS < MOST_CALLS);
  const turn = (by: number) => amend({ skip: String(Math.max(0, offset + by * PAGE_CALLS)) });

  /** Which end of the page that is on its way to select. */
  const arriveAt = useRef<number | null>(null);
  useEffect(() => {
    const call = loading || arriveAt.current === null ? undefined : calls.at(arriveAt.current);
    if (!call) return;
    arriveAt.current = null;
    go(toCall(call));
  }, [calls, loading]);

  const step = (by: number) => {
    if (loading) return;
    const at = calls.findIndex(({ id }) => id === selected);
    const next = calls[at < 0 ? 0 : at + by];
    if (next) go(toCall(next));
    else if (canTurn(by)) {
      arriveAt.current = by < 0 ? -1 : 0;
      turn(by);
    }
  };
  useKeys({ n: () => step(1), b: () => step(-1) });

  const shown = `${formatCount(offset + 1)} to ${formatCount(offset + calls.length)}`;
  return (
    <section aria-label="Matches">
      <div className="buttons">
        <h3 className="spacer">
          {more || offset > 0 ? `Matches ${shown}` : `${formatCount(calls.length)} found`}
        </h3>
        {canTurn(-1) && <IconButton icon="previous" label="Page back" onClick={() => turn(-1)} />}
        {canTurn(1) && <IconButton icon="next" label="Page on" onClick={() => turn(1)} />}
      </div>
      {calls.map((call) => (
        <Match key={call.id} call={call} />
      ))}
      <p className="muted">
        {more && !canTurn(1) && 'Add a term to see the rest. '}
        <kbd>N</kbd> and <kbd>B</kbd> go to the next and the one before.
      </p>
    </section>
  );
}

function Results({ answer, loading }: { answer: SearchAnswer; loading: boolean }) {
  const { names, calls, partial } = answer;
  const offset = useOffset();
  if (names.length + calls.length + offset === 0 && !partial)
    return (
      <Notice title="Nothing matches">
        Every term must hold. Try <code>parse</code>, <code>id=3</code>,{' '}
        <code>duration&gt;10ms</code> or <code>state=unfinished</code>.
      </Notice>
    );
  return (
    <>
      {names.length > 0 && offset === 0 && (
        <section>
          <h3>Names</h3>
          {names.map(({ name, kind, count }) => (
            <div key={`${kind} ${name}`} className="line">
              <span className="spacer">
                <ZoneLink name={name} kind={kind} />
              </span>
              <span className="muted">
                {countOf(count, kind === 'zone' ? 'call' : kindTitle(kind).toLowerCase())}
              </span>
            </div>
          ))}
        </section>
      )}
      <Matches answer={answer} loading={loading} />
    </>
  );
}

export function SearchPanel({ query }: { query: Query<SearchAnswer> }) {
  const { settings } = useRoute();
  const kinds = new Set(useTrace().catalog.tracks.flatMap((t) => (t.spans > 0 ? [t.kind] : [])));
  return (
    <section className="panel search-results" aria-label="Search results">
      <header>
        <h2>Search results</h2>
        <IconButton
          icon="close"
          label="Close the search"
          onClick={() => amend({ q: null, in: null, skip: null })}
        />
      </header>
      <section className="buttons">
        <select
          aria-label="Search in"
          value={settings.in ?? ''}
          onChange={({ target }) => amend({ in: target.value ? target.value : null, skip: null })}
        >
          <option value="">All kinds</option>
          {[...kinds].map((kind) => (
            <option key={kind} value={kind}>
              {kindTitle(kind)}s
            </option>
          ))}
        </select>
        <Choice
          label="First"
          options={{ duration: 'Longest', start: 'Earliest' }}
          value={settings.first === 'start' ? 'start' : 'duration'}
          onChange={(first) => amend({ first, skip: null })}
        />
      </section>
      <Answer to={query}>{(data) => <Results answer={data} loading={query.loading} />}</Answer>
    </section>
  );
}
