// SPDX-License-Identifier: MIT
// A zone's slowest calls, narrowed to the durations or the argument value that was picked.
import { useState } from 'react';
import type { Parameters } from '../api/client';
import { type Call, type CallList, amount } from '../api/types';
import { countOf, formatCount, formatInstant, formatNumber } from '../quantities';
import { toCall } from '../state/places';
import { amend, go, hrefFor, useRoute } from '../state/route';
import { useThreadLabels } from '../state/threads';
import { useAmountFormat, useTrace, useTraceQuery } from '../state/trace';
import { Card } from '../ui/Card';
import { IconButton } from '../ui/Icon';
import { hasDuration, useKind } from '../ui/kinds';
import { Answer, Notice } from '../ui/Notice';
import { type Column, Table, numberColumn } from '../ui/Table';
import type { Durations } from './HistogramChart';

const FIRST_LIMIT = 50;
const GREATEST_LIMIT = 10_000;

interface CallsProps {
  calls: Call[];
  kind: string;
  /** A key is the `sort` of the route. */
  order: string;
  partial: boolean;
  onOrder: (order: string) => void;
}

function Calls({ calls, kind, ...ordering }: CallsProps) {
  const { session } = useTrace();
  const format = useAmountFormat();
  const isTimed = hasDuration(useKind(kind));
  const threads = useThreadLabels();
  const threadOf = (call: Call) => threads.get(call.thread_id) ?? null;
  const counters = new Set(calls.flatMap((call) => call.counters.map(({ name }) => name)));

  const columns: Column<Call>[] = [
    {
      title: 'Start',
      key: 'start',
      value: (call) => BigInt(call.start),
      show: (call) => (
        <a href={hrefFor(toCall(call))}>{formatInstant(session.unit, BigInt(call.start))}</a>
      ),
    },
    ...(calls.some(threadOf) ? [{ title: 'Thread', value: threadOf }] : []),
    {
      title: 'Arguments',
      value: (call) => call.text,
      show: (call) => <span className="mono">{call.text}</span>,
      wide: true,
    },
  ];
  if (isTimed) {
    const length = (call: Call) => amount(call, 'duration');
    const show = (call: Call) => (call.complete ? '' : '≥ ') + format(length(call));
    columns.push({ ...numberColumn('Duration', length), key: 'duration', show });
  }
  if (kind === 'zone')
    columns.push({
      ...numberColumn('Self', (call: Call) => amount(call, 'self'), format),
      key: 'self',
    });
  for (const name of counters) {
    const value = (call: Call) =>
      call.counters.find((counter) => counter.name === name)?.value ?? null;
    columns.push({ ...numberColumn(name, value, formatNumber), key: `counter:${name}` });
  }
  return <Table columns={columns} rows={calls} {...ordering} onPick={(call) => go(toCall(call))} />;
}

function Narrowing({ text, onClear }: { text: string; onClear: () => void }) {
  return (
    <span className="chip">
      {text}
      <IconButton icon="close" label="Show all calls" onClick={onClear} />
    </span>
  );
}

interface Props {
  zone: Parameters;
  kind: string;
  picked: Durations | null;
  /** Only this order lists incomplete calls. */
  byStart?: boolean;
}

export function CallsCard({ zone, kind, picked, byStart }: Props) {
  const format = useAmountFormat();
  const [limit, setLimit] = useState(FIRST_LIMIT);
  const [order, setOrder] = useState(byStart ? 'start' : '-duration');
  const { arg, value, low, high } = Object.fromEntries(
    new URLSearchParams(useRoute().settings.value),
  );
  const query = useTraceQuery<CallList>('calls', {
    ...zone,
    ...{ arg, value, low, high },
    min_duration: picked?.low,
    max_duration: picked?.high,
    sort: order.replace(/^-/, ''),
    order: order.startsWith('-') ? 'desc' : 'asc',
    limit,
  });

  const { calls = [], more, partial } = query.data ?? {};
  const which = `The ${order === '-duration' ? 'slowest' : 'first'} ${formatCount(calls.length)}`;
  return (
    <Card
      title="Calls"
      hint={
        query.data &&
        (more ? which : countOf(calls.length, 'call')) + (partial ? '; there may be more' : '')
      }
      tools={
        <>
          {picked && (
            <Narrowing
              text={`${format(picked.low)} to ${format(picked.high)}`}
              onClear={() => amend({ durations: null })}
            />
          )}
          {arg && (
            <Narrowing
              text={`${arg} = ${value ?? `${low ?? ''} to ${high ?? ''}`}`}
              onClear={() => amend({ value: null })}
            />
          )}
        </>
      }
    >
      <Answer to={query}>
        {() =>
          calls.length === 0 ? (
            <Notice
              title={partial ? 'None of the calls that were read matches' : 'No call matches'}
            />
          ) : (
            <div className="short">
              <Calls
                calls={calls}
                kind={kind}
                order={order}
                partial={Boolean(more)}
                onOrder={setOrder}
              />
              {more && limit < GREATEST_LIMIT && (
                <button
                  className="more"
                  onClick={() => setLimit(Math.min(GREATEST_LIMIT, limit * 4))}
                >
                  Fetch more calls
                </button>
              )}
            </div>
          )
        }
      </Answer>
    </Card>
  );
}
