// SPDX-License-Identifier: MIT
// Any described answer as cards: what the terminal prints of it, the page shows.
import { useState } from 'react';
import { toZone } from '../state/places';
import { amend, hrefFor, useRoute } from '../state/route';
import { Card, Figures } from '../ui/Card';
import { Filter } from '../ui/Filter';
import {
  type Cell,
  type Described,
  type Heading,
  capitalised,
  isNested,
  member,
  textOf,
} from './described';
import { ResultTable, Value } from './ResultTable';

const ROWS_WORTH_FILTERING = 12;

/** By row type: the pages of single spans that a row's name leads to, if it counts any. */
const SPAN_PAGES: Partial<Record<string, [title: string, kind: string, count: string][]>> = {
  Lock: [
    ['All waits', 'lock_wait', 'waits'],
    ['All holds', 'lock_hold', 'holds'],
  ],
  MemoryPool: [['All allocations', 'allocation', 'allocations']],
};

function Notes({ notes }: Described) {
  return notes.map((note) => (
    <p key={note} className="footnote">
      {note}
    </p>
  ));
}

function SpanLinks({ table, row }: { table: Described; row?: Cell[] }) {
  const name = member(table, 'name', row)?.text ?? '';
  return SPAN_PAGES[table.type]?.map(
    ([title, kind, count]) =>
      Number(member(table, count, row)?.number) > 0 && (
        <a key={kind} className="button" href={hrefFor(toZone(name, kind))} title={name}>
          {title}
        </a>
      ),
  );
}

/** The tables within one row, which the reader picks, follow as cards of their own. */
function TableCard({ title, table, hint }: { title: string; table: Described; hint?: string }) {
  const [filter, setFilter] = useState('');
  const { settings } = useRoute();
  if (table.rows.length + table.notes.length === 0) return null;

  const first = table.columns.findIndex((heading) => heading.title);
  const nameOf = (row: Cell[]) =>
    textOf(table.columns[first] ?? { type: 'text' }, row[first] ?? {});
  const keyOf = (row: Cell[]) => `${table.type}:${nameOf(row)}`;
  const inner = table.columns.flatMap((heading, place) =>
    heading.title && isNested(heading) ? [{ ...heading, place }] : [],
  );
  const picks = inner.length > 0 || table.type in SPAN_PAGES;
  const chosen = table.rows.find((row) => keyOf(row) === settings.row) ?? table.rows[0];
  const picking = picks && {
    rowClass: (row: Cell[]) => (row === chosen ? 'chosen' : undefined),
    onPick: (row: Cell[]) => amend({ row: keyOf(row) }),
  };
  return (
    <>
      <Card
        title={capitalised(title)}
        hint={hint ?? (inner.length > 0 && table.rows.length > 1 && 'Pick a row for its details')}
        tools={
          <>
            <SpanLinks table={table} row={chosen} />
            {(filter || table.rows.length > ROWS_WORTH_FILTERING) && (
              <Filter text={filter} onChange={setFilter} />
            )}
          </>
        }
      >
        <div className={inner.length > 0 ? 'short' : 'short taller'}>
          {table.rows.length > 0 && <ResultTable result={table} filter={filter} {...picking} />}
        </div>
        <Notes {...table} />
      </Card>
      {inner.map(({ title: heading = '', place }) => {
        const nested = chosen?.[place]?.nested;
        return (
          chosen &&
          nested && (
            <TableCard key={place} title={heading} table={nested} hint={`For ${nameOf(chosen)}`} />
          )
        );
      })}
    </>
  );
}

function Member({ heading, nested }: { heading: Heading; nested: Described }) {
  if (heading.type === 'record') return <Result record={nested} />;
  return <TableCard title={heading.title ?? ''} table={nested} hint={heading.help} />;
}

export function Result({ record }: { record: Described }) {
  const members = record.columns.flatMap((heading, place) =>
    heading.title === undefined ? [] : [{ heading, cell: record.rows[0]?.[place] ?? {} }],
  );
  const figures = members
    .filter(({ cell }) => (cell.text ?? cell.number) !== undefined)
    .map((one) => [capitalised(one.heading.title ?? ''), <Value {...one} />] as const);
  return (
    <>
      <Notes {...record} />
      {figures.length > 0 && <Figures figures={Object.fromEntries(figures)} />}
      {members.map(
        ({ heading, cell: { nested } }, place) =>
          nested && <Member key={place} heading={heading} nested={nested} />,
      )}
    </>
  );
}
