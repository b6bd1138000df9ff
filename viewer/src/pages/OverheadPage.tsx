// SPDX-License-Identifier: MIT
// What recording cost the program.
import type { Cost, Overhead } from '../api/sections';
import { formatAmount, formatCount, formatPercent, formatSize } from '../quantities';
import { useRoute } from '../state/route';
import { useTrace, useTraceQuery } from '../state/trace';
import { parseRange } from '../time/viewport';
import { Card, Figures } from '../ui/Card';
import { Answer, Notice } from '../ui/Notice';
import { type Column, Table } from '../ui/Table';
import { ScopeBar } from '../ui/ScopeBar';

type Line = [figure: string, value: string, share: string, meaning: string];

const COLUMNS: Column<Line>[] = [
  { title: 'Figure', value: (line) => line[0] },
  { title: 'Amount', value: (line) => line[1], numeric: true },
  { title: 'Of the time covered', value: (line) => line[2], numeric: true },
  {
    title: 'Meaning',
    value: (line) => line[3],
    show: (line) => <span className="muted">{line[3]}</span>,
    wide: true,
  },
];

function linesOf(cost: Cost, coveredNs: number): Line[] {
  const timed = (ns: number | null): [string, string] => [
    formatAmount('ns', ns),
    formatPercent(ns === null ? null : ns / coveredNs),
  ];
  const fill = cost.peak_fill_percent === null ? null : cost.peak_fill_percent / 100;
  return [
    [
      'Markup',
      ...timed(cost.markup_ns),
      'An estimate of what the program’s own threads spent on recording',
    ],
    [
      'Waiting for room',
      ...timed(cost.buffer_wait_ns),
      'The program’s threads stood still because the buffer was full',
    ],
    [
      'Sender',
      ...timed(cost.sender_cpu_ns),
      'CPU time of the background thread that compresses and sends',
    ],
    ['Events', formatCount(cost.events), '', 'Recorded by this process'],
    ['Sent', formatSize(cost.sent_bytes), '', 'To the file, the server or the recorder'],
    ['Fullest buffer', formatPercent(fill), '', 'At 100%, threads wait or events are dropped'],
  ];
}

export function OverheadPage() {
  const { session } = useTrace();
  const range = parseRange(useRoute().settings.range);
  const query = useTraceQuery<Overhead>('overhead', { ...range });
  // A range may reach beyond the recording.
  const end = Number(session.end);
  const covered = range ? Math.min(Number(range.to), end) - Math.max(0, Number(range.from)) : end;

  return (
    <div className="page">
      <ScopeBar threads={false}>
        <h1>What recording cost</h1>
      </ScopeBar>
      <Figures
        figures={{
          'Length of the trace': formatAmount(session.unit, Number(session.end)),
          Zones: formatCount(session.zones),
          'Lost events': formatCount(session.lost_events),
          'On disk': formatSize(session.disk_bytes),
        }}
      />
      <Answer to={query}>
        {({ overhead }) =>
          overhead.length === 0 ? (
            <Notice title="No cost was reported here">
              Only programs that record with libperfzone measure it.
            </Notice>
          ) : (
            overhead.map((cost) => (
              <Card key={cost.process_id} title={cost.name}>
                <Table columns={COLUMNS} rows={linesOf(cost, covered)} />
              </Card>
            ))
          )
        }
      </Answer>
    </div>
  );
}
