// SPDX-License-Identifier: MIT
// A zone's durations over time, and against one of its arguments or counters.
import type { ArgumentValues } from '../api/answers';
import type { Parameters } from '../api/client';
import {
  type ArgumentGroups,
  type Histogram,
  type Scatter,
  type ValueGroup,
  amount,
} from '../api/types';
import { counterTitle, formatCount, formatRatio } from '../quantities';
import { valueOf } from '../result/described';
import { amend, useRoute } from '../state/route';
import { useAmountFormat, useTraceQuery } from '../state/trace';
import { Card } from '../ui/Card';
import { Answer, Notice } from '../ui/Notice';
import { type Column, Table, numberColumn } from '../ui/Table';
import type { Durations } from './HistogramChart';
import { ScatterChart } from './ScatterChart';

const EVERY_MS = 5000;
const ARGUMENT_PREFIX = 'arg:';
const PLOTTED_TYPES = ['int', 'uint', 'double', 'string', 'pointer', 'path'];

interface Props {
  zone: Parameters;
  histogram: Histogram;
  picked: Durations | null;
}

interface PointsProps extends Omit<Props, 'histogram'> {
  x: string;
  label: string;
  slower?: ValueGroup[];
}

function Points({ zone, x, slower = [], ...chart }: PointsProps) {
  const query = useTraceQuery<Scatter>('scatter', { ...zone, x }, EVERY_MS);
  return (
    <Answer to={query}>
      {(scatter) =>
        scatter.id.length === 0 ? (
          <Notice title="No call has this value" />
        ) : (
          <>
            <ScatterChart scatter={scatter} slower={slower} {...chart} />
            {(scatter.sampled || scatter.partial) && (
              <p className="footnote">
                The {formatCount(scatter.slowest)} slowest calls and a sample of the others
              </p>
            )}
          </>
        )
      }
    </Answer>
  );
}

/** The parameters of `calls` that pick one group's calls, as a setting of the URL. */
function valueSetting(
  arg: string,
  { value, exact_low: low, exact_high: high }: ValueGroup,
): string {
  const bounds: Record<string, string> =
    value === null ? { low: String(low), high: String(high) } : { value };
  return new URLSearchParams({ arg, ...bounds }).toString();
}

function Values({ name, groups, rest, sampled }: ArgumentValues & { sampled: boolean }) {
  const format = useAmountFormat();
  const { value } = useRoute().settings;
  const columns: Column<ValueGroup>[] = [
    {
      title: name,
      value: ({ exact_low: low, label }) =>
        valueOf(low === null ? { text: label } : { number: String(low) }),
      show: (group) => (
        <>
          <span className={group === rest ? 'muted' : 'mono'}>{group.label}</span>{' '}
          {group.slower && <span className="badge bad">{formatRatio(group.ratio)} slower</span>}
        </>
      ),
      wide: true,
    },
    numberColumn(sampled ? 'Sampled' : 'Calls', (group) => group.count),
    numberColumn(sampled ? '≈ Total' : 'Total', (group) => amount(group, 'total'), format),
    numberColumn('Median', (group) => amount(group, 'p50'), format),
    numberColumn('Max', (group) => amount(group, 'max'), format),
  ];
  return (
    <div className="short">
      <Table
        columns={columns}
        rows={rest ? [...groups, rest] : groups}
        order="-Median"
        rowClass={(group) => (valueSetting(name, group) === value ? 'chosen' : undefined)}
        onPick={(group) => {
          amend({ value: group === rest ? null : valueSetting(name, group), durations: null });
          document.querySelector('[aria-label="Calls"]')?.scrollIntoView({ block: 'nearest' });
        }}
      />
    </div>
  );
}

function mostTelling(answer: ArgumentGroups | null): string | undefined {
  const strength = (groups: ValueGroup[]) =>
    Math.max(0, ...groups.map(({ slower, ratio }) => (slower ? (ratio ?? 0) : 0)));
  const [first] = [...(answer?.arguments ?? [])].sort(
    (a, b) => strength(b.groups) - strength(a.groups),
  );
  return first && ARGUMENT_PREFIX + first.name;
}

export function OverTime({ zone, picked }: Omit<Props, 'histogram'>) {
  return (
    <Card title="Duration over time" hint="Click a point to go to its call">
      <Points zone={zone} picked={picked} x="start" label="Duration over time" />
    </Card>
  );
}

export function AgainstValues({ zone, histogram, picked }: Props) {
  const { against } = useRoute().settings;
  const choices = [
    ...histogram.arguments.flatMap(({ name, type }) =>
      PLOTTED_TYPES.includes(type) ? [ARGUMENT_PREFIX + name] : [],
    ),
    ...histogram.counters.map((name) => `counter:${name}`),
  ];
  const values = useTraceQuery<ArgumentGroups>(
    histogram.arguments.length > 0 ? 'arguments' : null,
    zone,
    EVERY_MS,
  );
  const x =
    choices.find((choice) => choice === (against ?? mostTelling(values.data))) ?? choices[0];
  if (x === undefined) return null;

  const argument = values.data?.arguments.find(({ name }) => ARGUMENT_PREFIX + name === x);
  const sampled = values.data && values.data.sample_count < values.data.count;
  return (
    <Card
      title="Duration against"
      hint={argument && 'Pick a value to list its calls'}
      tools={
        <select
          aria-label="Argument or counter"
          value={x}
          onChange={({ target }) => amend({ against: target.value })}
        >
          {choices.map((choice) => (
            <option key={choice} value={choice}>
              {choice.replace(/^arg:|^counter:(.*)/, (_, name?: string) =>
                name ? `${counterTitle(name)} (counter)` : '',
              )}
            </option>
          ))}
        </select>
      }
    >
      <div className={argument ? 'columns flush' : ''}>
        <Points
          key={x}
          zone={zone}
          picked={picked}
          x={x}
          label="Duration against a value"
          slower={argument?.groups.filter(({ slower }) => slower)}
        />
        {argument && (
          <div>
            <Values key={x} {...argument} sampled={Boolean(sampled)} />
            {sampled && (
              <p className="footnote">
                From a sample of {formatCount(values.data?.sample_count ?? 0)} calls
              </p>
            )}
          </div>
        )}
      </div>
    </Card>
  );
}
