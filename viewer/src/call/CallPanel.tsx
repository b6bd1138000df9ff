// SPDX-License-Identifier: MIT
// Everything that is known about the selected span.
import type { CallDetail, PathStep } from '../api/answers';
import { amount } from '../api/types';
import type { Query } from '../api/useQuery';
import { FrameSection } from '../frame/FrameSection';
import { PathSection } from '../pt/PathSection';
import { formatCount, formatInstant, formatRatio } from '../quantities';
import { toCall, toZone } from '../state/places';
import { amend, hrefFor } from '../state/route';
import { useThreadLabels } from '../state/threads';
import { useAmountFormat, useTrace } from '../state/trace';
import { IconButton } from '../ui/Icon';
import { EXPLAINED_KINDS, hasDuration, kindTitle, useKind } from '../ui/kinds';
import { Answer } from '../ui/Notice';
import { Swatch } from '../ui/ZoneLink';
import { CallActions } from './CallActions';
import { CriticalPathSection } from './CriticalPathSection';
import { LockSection } from './LockSection';
import { Arguments, Callers, Children, Counters, Fact, Origin, TimeSplit } from './sections';

/** A call of this many times the median is worth asking about. */
const SLOW_RATIO = 1.5;

function Standing({ detail: { call, rank } }: { detail: CallDetail }) {
  const format = useAmountFormat();
  if (call.kind === 'allocation' && call.unfinished)
    return <p className="warning">It was never freed.</p>;
  if (!call.complete) {
    return (
      <p className="warning">
        {call.unfinished
          ? 'Unfinished: it was still open at the end of the data, so it took at least this long.'
          : 'Incomplete: an end of it is not known.'}{' '}
        It is left out of statistics.
      </p>
    );
  }
  if (!rank) return null;
  const median = amount(rank, 'p50');
  const ratio = median ? (amount(call, 'duration') ?? 0) / median : null;
  const place = `${rank.exact ? '' : 'about '}#${formatCount(rank.position)}`;
  return (
    <p className="muted">
      <strong>{place}</strong> of {formatCount(rank.count)} by duration{ratio !== null && ', '}
      {ratio !== null && (
        <span className="unbroken">
          {formatRatio(ratio)} the median of {format(median)}{' '}
          {ratio >= SLOW_RATIO && EXPLAINED_KINDS.includes(call.kind) && (
            <a className="strong" href={hrefFor(toZone(call.name, call.kind))}>
              Why?
            </a>
          )}
        </span>
      )}
    </p>
  );
}

function Details({ detail, path }: { detail: CallDetail; path: PathStep[] }) {
  const { unit } = useTrace().session;
  const format = useAmountFormat();
  const { call } = detail;
  const kind = useKind(call.kind);
  const thread = useThreadLabels().get(call.thread_id);
  return (
    <>
      <section>
        {hasDuration(kind) ? (
          <>
            <div className="duration">{format(amount(call, 'duration'))}</div>
            <Standing detail={detail} />
          </>
        ) : (
          kind?.marked && <p className="mono">{call.text}</p>
        )}
        <CallActions detail={detail} />
      </section>
      {call.kind === 'frame' && <FrameSection id={call.id} />}
      <LockSection detail={detail} />
      <CriticalPathSection path={path} />
      <Arguments call={call} />
      <PathSection call={call} />
      <section>
        {thread && <Fact name="Thread">{thread}</Fact>}
        {detail.submitter && (
          <Fact name="Submitted in">
            <a href={hrefFor(toCall(detail.submitter))}>{detail.submitter.name}</a>
          </Fact>
        )}
        <Fact name="Start">{formatInstant(unit, BigInt(call.start))}</Fact>
        {kind?.shape === 'nested' && <Fact name="Self">{format(amount(call, 'self'))}</Fact>}
        {detail.site.group_name && <Fact name="Group">{detail.site.group_name}</Fact>}
      </section>
      <TimeSplit detail={detail} />
      <Children detail={detail} />
      <Counters detail={detail} />
      <Callers detail={detail} />
      <Origin detail={detail} />
    </>
  );
}

export function CallPanel({ query, path }: { query: Query<CallDetail>; path: PathStep[] }) {
  const call = query.data?.call;
  return (
    <section className="panel" aria-label="Selected call">
      <header>
        <h2 title={call?.name}>
          {call?.kind === 'zone' && <Swatch name={call.name} />}
          {call?.name ?? 'Call'}
        </h2>
        {call && call.kind !== 'zone' && (
          <span className={`badge ${call.kind === 'lock_wait' ? 'bad' : ''}`}>
            {kindTitle(call.kind)}
          </span>
        )}
        <IconButton icon="close" label="Close (Esc)" onClick={() => amend({ call: null })} />
      </header>
      <Answer to={query}>
        {(detail) => <Details key={detail.call.id} detail={detail} path={path} />}
      </Answer>
    </section>
  );
}
