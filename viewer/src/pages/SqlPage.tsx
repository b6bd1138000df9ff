// SPDX-License-Identifier: MIT
// A box for read-only SQL over the trace.
import { useState } from 'react';
import { queryString, sessionPath } from '../api/client';
import { useQuery } from '../api/useQuery';
import { countOf } from '../quantities';
import { toCallId } from '../state/places';
import { go, hrefFor, useRoute } from '../state/route';
import { useTrace } from '../state/trace';
import { Card } from '../ui/Card';
import { Answer } from '../ui/Notice';
import { type Column, Table } from '../ui/Table';

type Cell = string | number | null;

interface Result {
  columns: string[];
  rows: Cell[][];
  truncated: boolean;
}

const TIME_LIMIT_MS = 30_000;

const EXAMPLES = {
  'Zones by self time': 'SELECT * FROM zone_stats\nORDER BY self_ns DESC',
  'Calls over 10 ms':
    'SELECT id, name, text, duration_ns FROM zones\nWHERE duration_ns > 10000000\nORDER BY duration_ns DESC LIMIT 100',
  Threads: 'SELECT * FROM threads',
  'Tables and columns':
    "SELECT t.name, group_concat(c.name, ', ') AS columns\nFROM sqlite_schema t, pragma_table_info(t.name) c\nGROUP BY t.name",
};

/** A span's id has its track above bit 43, so no id of a thread or a site is as long. */
function isCallId(column: string, cell: Cell): cell is string {
  return /(^|_)id$/.test(column) && typeof cell === 'string' && /^\d{13,19}$/.test(cell);
}

function columnsOf({ columns, rows }: Result): Column<Cell[]>[] {
  return columns.map((title, index) => ({
    title,
    key: String(index),
    value: (row) => row[index] ?? null,
    numeric: rows.some((row) => typeof row[index] === 'number'),
    show: ({ [index]: cell = null }) => {
      if (cell === null) return <span className="muted">NULL</span>;
      return isCallId(title, cell) ? <a href={hrefFor(toCallId(cell))}>{cell}</a> : cell;
    },
  }));
}

function Results({ sql }: { sql: string }) {
  const { session } = useTrace();
  const query = useQuery<Result>(
    sessionPath(session.id, 'sql') + queryString({ q: sql, time_limit: TIME_LIMIT_MS }),
  );
  const { rows, truncated } = query.data ?? {};
  const hint = rows && (truncated ? 'The first ' : '') + countOf(rows.length, 'row');
  return (
    <Card title="Result" hint={hint}>
      <Answer to={query}>{(data) => <Table columns={columnsOf(data)} rows={data.rows} />}</Answer>
    </Card>
  );
}

export function SqlPage() {
  const { sql } = useRoute().settings;
  const [draft, setDraft] = useState<string | null>(null);
  const [runs, setRuns] = useState(0);
  const text = draft ?? sql ?? EXAMPLES['Zones by self time'];
  const run = (statement: string) => {
    go({ sql: statement.trim() ? statement : null });
    setDraft(null);
    setRuns(runs + 1);
  };

  return (
    <div className="page">
      <Card title="SQL" hint="Read-only SQLite. The id of a call leads to it on the timeline.">
        <div className="sql-editor">
          <textarea
            aria-label="Query"
            rows={6}
            spellCheck={false}
            value={text}
            onChange={({ target }) => setDraft(target.value)}
            onKeyDown={({ key, ctrlKey, metaKey }) => {
              if (key === 'Enter' && (ctrlKey || metaKey)) run(text);
            }}
          />
          <div className="buttons">
            <button className="button primary" onClick={() => run(text)}>
              Run
            </button>
            <kbd>Ctrl + Enter</kbd>
            <span className="spacer" />
            <span className="muted">Examples</span>
            {Object.entries(EXAMPLES).map(([title, example]) => (
              <button key={title} className="button" onClick={() => run(example)}>
                {title}
              </button>
            ))}
          </div>
        </div>
      </Card>
      {sql && <Results key={`${runs} ${sql}`} sql={sql} />}
    </div>
  );
}
