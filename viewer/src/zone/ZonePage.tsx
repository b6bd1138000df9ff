// SPDX-License-Identifier: MIT
// One zone, or any other named kind of span: how long its calls take, and why some are slow.
import type { Why } from '../api/answers';
import type { Parameters } from '../api/client';
import { type Histogram, amount } from '../api/types';
import { ScopeBar } from '../ui/ScopeBar';
import { Section } from '../pages/SectionPages';
import { PathsCard } from '../pt/PathsCard';
import { formatCount, formatSource } from '../quantities';
import { amend, go, useRoute } from '../state/route';
import { useAmountFormat, useScope, useTraceQuery } from '../state/trace';
import { parseRange } from '../time/viewport';
import { Card, Figures } from '../ui/Card';
import { IconButton } from '../ui/Icon';
import { EXPLAINED_KINDS, hasDuration, kindTitle, useHasSamples, useKind } from '../ui/kinds';
import { Answer, Notice } from '../ui/Notice';
import { Swatch } from '../ui/ZoneLink';
import { CallsCard } from './CallsCard';
import { type Durations, HistogramChart } from './HistogramChart';
import { AgainstValues, OverTime } from './Relations';
import { StacksCard } from './StacksCard';
import { WhyCard } from './WhyCard';

const WHY_EVERY_MS = 15_000;

interface Props {
  name: string;
  kind: string;
  zone: Parameters;
  histogram: Histogram;
}

function pick(durations: Durations | null): void {
  amend({ durations: durations && `${durations.low}..${durations.high + 1}`, value: null });
}

function Findings({ name, kind, zone, histogram }: Props) {
  const format = useAmountFormat();
  const range = parseRange(useRoute().settings.durations);
  const picked = range && { low: Number(range.from), high: Number(range.to) - 1 };
  const [p99, max] = [amount(histogram, 'p99') ?? 0, amount(histogram, 'max') ?? 0];
  const pickedTail = picked && picked.high >= max && picked.low > (amount(histogram, 'min') ?? 0);
  const over = pickedTail ? picked.low - 1 : undefined;
  // `why` knows zones only by name.
  const explains = EXPLAINED_KINDS.includes(kind) && !zone.sites && histogram.count > 0;
  const why = useTraceQuery<Why>(explains ? 'why' : null, { ...zone, over }, WHY_EVERY_MS);
  const hasSamples = useHasSamples() && kind === 'zone';
  const described = useKind(kind);
  if (!hasDuration(described)) return <CallsCard zone={zone} kind={kind} picked={null} byStart />;
  if (histogram.count === 0)
    return (
      <>
        <Notice title="There are no durations to show">
          Nothing of this name is complete in this range and on these threads.
        </Notice>
        <CallsCard zone={zone} kind={kind} picked={null} byStart />
      </>
    );

  return (
    <>
      <Figures
        figures={{
          Calls: formatCount(histogram.count),
          Total: format(amount(histogram, 'total')),
          ...(kind === 'zone' && { Self: format(amount(histogram, 'self')) }),
          Min: format(amount(histogram, 'min')),
          Median: format(amount(histogram, 'p50')),
          p90: format(amount(histogram, 'p90')),
          p99: format(p99),
          'p99.9': format(amount(histogram, 'p999')),
          Max: format(max),
        }}
      />
      <div className={explains ? 'columns lopsided' : ''}>
        <div className="stack">
          <Card
            title="Durations"
            hint="Drag across bars to list their calls"
            tools={
              <button
                className="button"
                onClick={() => pick({ low: Math.min(p99, max), high: max })}
              >
                Pick the slowest 1%
              </button>
            }
          >
            <HistogramChart histogram={histogram} picked={picked} onPick={pick} />
          </Card>
          <CallsCard zone={zone} kind={kind} picked={picked} />
        </div>
        {explains && <WhyCard query={why} over={over} />}
      </div>
      {hasSamples && (why.data ?? !explains) && (
        <StacksCard zone={zone} over={why.data && amount(why.data, 'threshold')} />
      )}
      {kind === 'frame' && ['frames', 'frame_zones'].map((one) => <Section key={one} name={one} />)}
      <OverTime zone={zone} picked={picked} />
      {histogram.arguments.some(({ type }) => type === 'path') && <PathsCard name={name} />}
      <AgainstValues zone={zone} histogram={histogram} picked={picked} />
    </>
  );
}

function Zone({ name, kind }: { name: string; kind: string }) {
  const { threads, ...range } = useScope();
  const ofThreads = useKind(kind)?.owner !== 'process';
  const { site: only } = useRoute().settings;
  const zone = { ...range, threads: ofThreads ? threads : null, name, kind, sites: only };
  const query = useTraceQuery<Histogram>('histogram', zone);
  const sites = query.data?.sites ?? [];
  const [site] = sites;
  // Sites that differ only in their arguments share a line.
  const otherLines = new Set(sites.map(({ file, line }) => [file, line].join())).size - 1;

  return (
    <div className="page">
      <ScopeBar answer={query.data} threads={ofThreads}>
        <h1 title={name}>
          <Swatch name={name} />
          {name}
        </h1>
        {kind !== 'zone' && <span className="badge">{kindTitle(kind)}</span>}
        {only && (
          <span className="chip">
            This source line only
            <IconButton icon="close" label="Show all lines" onClick={() => go({ site: null })} />
          </span>
        )}
        {site?.group_name && <span className="badge">{site.group_name}</span>}
        {site?.file && (
          <span className="muted mono" title={site.file}>
            {formatSource(site)}
            {otherLines > 0 && ` and ${otherLines} more`}
          </span>
        )}
      </ScopeBar>
      <Answer to={query}>
        {(histogram) => <Findings name={name} kind={kind} zone={zone} histogram={histogram} />}
      </Answer>
    </div>
  );
}

export function ZonePage() {
  const { zone, kind } = useRoute().settings;
  if (zone === undefined)
    return <Notice title="No zone is chosen">Pick one under Statistics.</Notice>;
  return <Zone key={`${kind ?? ''} ${zone}`} name={zone} kind={kind ?? 'zone'} />;
}
