// SPDX-License-Identifier: MIT
// A box for read-only SQL over the trace.
import { useState } from 'react';
import { queryString, sessionPath } from '../api/client';
import { useQuery } from '../api/useQuery';
import { countOf } from '../quantities';
import { type Described, member } from '../result/described';
import { ResultTable } from '../result/ResultTable';
import { amend, go, useRoute } from '../state/route';
import { useTrace } from '../state/trace';
import { Card } from '../ui/Card';
import { Answer } from '../ui/Notice';

const TIME_LIMIT_MS = 30_000;

const EXAMPLES = {
  'Zones by self time': 'SELECT * FROM zone_stats\nORDER BY self_ns DESC',
  'Calls over 10 ms':
    'SELECT id, name, text, duration_ns FROM zones\nWHERE duration_ns > 10000000\nORDER BY duration_ns DESC LIMIT 100',
  Threads: 'SELECT * FROM threads',
  'Tables and columns':
    "SELECT t.name, group_concat(c.name, ', ') AS columns\nFROM sqlite_schema t, pragma_table_info(t.name) c\nGROUP BY t.name",
};

/** `order` is a column's place from 0, after "-" if descending. */
function ordered(sql: string, order: string): string {
  const direction = order.startsWith('-') ? 'DESC' : 'ASC';
  const statement = sql.replace(/;\s*$/, '');
  return `SELECT * FROM (${statement}\n) ORDER BY ${Math.abs(Number(order)) + 1} ${direction} NULLS LAST`;
}

function Results({ sql }: { sql: string }) {
  const { session } = useTrace();
  const [order, setOrder] = useState('');
  const q = order ? ordered(sql, order) : sql;
  const path = (format: string) =>
    sessionPath(session.id, 'sql') + queryString({ q, time_limit: TIME_LIMIT_MS, format });
  const query = useQuery<{ result: Described }>(path('described'));
  const answer = query.data?.result;
  const rows = answer && member(answer, 'rows')?.nested;
  const partial = answer && member(answer, 'truncated')?.text === 'true';
  const count = countOf(rows?.rows.length ?? 0, 'row');
  return (
    <Card
      title="Result"
      hint={rows && (partial ? `The first ${count}. To save them all, use perfzone sql.` : count)}
      tools={
        rows &&
        ['csv', 'json'].map((format) => (
          <a
            key={format}
            className="button"
            href={`api/v1/${path(format)}`}
            download={`${session.id}${partial ? '-first-rows' : ''}.${format}`}
          >
            Save as {format.toUpperCase()}
          </a>
        ))
      }
    >
      <Answer to={query}>
        {() =>
          rows && (
            <ResultTable result={rows} partial={partial} onOrder={partial ? setOrder : undefined} />
          )
        }
      </Answer>
    </Card>
  );
}

export function SqlPage() {
  const { sql, draft } = useRoute().settings;
  const [runs, setRuns] = useState(0);
  const text = draft ?? sql ?? EXAMPLES['Zones by self time'];
  const run = (statement: string) => {
    go({ sql: statement.trim() ? statement : null, draft: null });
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
            onChange={({ target }) => amend({ draft: target.value })}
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
