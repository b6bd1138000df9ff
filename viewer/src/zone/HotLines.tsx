// SPDX-License-Identifier: MIT
// The lines of the program's own source in which, or under which, most samples fell.
import type { HotLine } from '../api/answers';
import { formatNumber, formatSource } from '../quantities';
import { useAmountFormat } from '../state/trace';
import { type Column, Table, barColumn, numberColumn } from '../ui/Table';

type Time = 'slow_ns' | 'normal_ns' | 'total_ns' | 'weight';

interface Props {
  lines: HotLine[];
  /** The titles of the times to show. The lines come in the order of the first. */
  times: Partial<Record<Time, string>>;
}

export function HotLines({ lines, times }: Props) {
  const formatTime = useAmountFormat();
  const format = times.weight ? formatNumber : formatTime;
  const titled = Object.entries(times) as [Time, string][];
  const columns: Column<HotLine>[] = [
    {
      title: 'Hot line',
      value: formatSource,
      show: (line) => (
        <span className="mono" title={line.file}>
          {formatSource(line) || 'no line'}
        </span>
      ),
    },
    { title: 'Function', value: (line) => line.function, wide: true },
    ...titled.map(([time, title], index) =>
      index === 0
        ? barColumn(title, lines, (line) => line[time], format)
        : numberColumn<HotLine>(title, (line) => line[time], format),
    ),
    numberColumn('Samples', (line) => line.samples),
  ];
  return (
    <section className="short" aria-label="Hot lines">
      <Table columns={columns} rows={lines} order={`-${titled[0]?.[1] ?? ''}`} />
    </section>
  );
}
