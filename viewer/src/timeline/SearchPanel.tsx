// SPDX-License-Identifier: MIT
// Names and calls that match the search.
import { type SearchAnswer, amount } from '../api/types';
import type { Query } from '../api/useQuery';
import { countOf, formatCount } from '../quantities';
import { toCall } from '../state/places';
import { amend, hrefFor, useRoute } from '../state/route';
import { useAmountFormat } from '../state/trace';
import { Choice } from '../ui/Choice';
import { IconButton } from '../ui/Icon';
import { KIND_NAMES } from '../ui/kinds';
import { Answer, Notice } from '../ui/Notice';
import { Swatch, ZoneLink } from '../ui/ZoneLink';

const SEARCHED = { zone: 'Zones', message: 'Messages', async: 'Async spans' };

export function useSearchedKind(): keyof typeof SEARCHED {
  const { in: kind } = useRoute().settings;
  return kind === 'message' || kind === 'async' ? kind : 'zone';
}

function Results({ names, calls, more, partial }: SearchAnswer) {
  const format = useAmountFormat();
  const { settings } = useRoute();
  if (names.length + calls.length === 0 && !partial)
    return <Notice title="Nothing matches">Names and argument text were searched.</Notice>;
  return (
    <>
      {names.length > 0 && (
        <section>
          <h3>Names</h3>
          {names.map(({ name, kind, count }) => (
            <div key={`${kind} ${name}`} className="line">
              <span className="spacer">
                <ZoneLink name={name} kind={kind} />
              </span>
              <span className="muted">
                {countOf(count, kind === 'zone' ? 'call' : KIND_NAMES[kind].toLowerCase())}
              </span>
            </div>
          ))}
        </section>
      )}
      <section>
        <h3>
          {more
            ? `The first ${formatCount(calls.length)} matches`
            : `${formatCount(calls.length)} found`}
        </h3>
        {calls.map((call) => (
          <a
            key={call.id}
            className="line"
            href={hrefFor(toCall(call))}
            aria-current={call.id === settings.call}
          >
            <span className="spacer">
              <Swatch name={call.name} />
              {call.kind === 'message' ? (
                call.text
              ) : (
                <>
                  {call.name} <span className="muted">{call.text}</span>
                </>
              )}
            </span>
            {format(call.kind === 'message' ? Number(call.start) : amount(call, 'duration'))}
          </a>
        ))}
      </section>
    </>
  );
}

export function SearchPanel({ query }: { query: Query<SearchAnswer> }) {
  return (
    <section className="panel search-results" aria-label="Search results">
      <header>
        <h2>Search results</h2>
        <IconButton icon="close" label="Close the search" onClick={() => amend({ q: null })} />
      </header>
      <section>
        <Choice
          label="Search in"
          options={SEARCHED}
          value={useSearchedKind()}
          onChange={(kind) => amend({ in: kind === 'zone' ? null : kind })}
        />
      </section>
      <Answer to={query}>{(data) => <Results {...data} />}</Answer>
    </section>
  );
}
