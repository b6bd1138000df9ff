// SPDX-License-Identifier: MIT
// The call trees of all threads, merged into flame graphs: one of zones, and one of samples.
import type { Flame, FlameNode, StackNode, Stacks } from '../api/answers';
import { amount } from '../api/types';
import { nameColour, stackColour } from '../colours';
import { countOf, formatNumber, formatPercent } from '../quantities';
import { amend, useRoute } from '../state/route';
import { useTheme } from '../state/theme';
import { useAmountFormat, useScope, useTraceQuery } from '../state/trace';
import { Card } from '../ui/Card';
import { Filter } from '../ui/Filter';
import { FlameGraph } from '../ui/FlameGraph';
import { useHasSamples } from '../ui/kinds';
import { Answer, Notice } from '../ui/Notice';
import { ScopeBar } from '../ui/ScopeBar';
import { ZoneLink } from '../ui/ZoneLink';
import { HotLines } from '../zone/HotLines';

const SAMPLES_EVERY_MS = 5000;

function Zones({ tree, filter }: { tree: Flame; filter: string }) {
  const theme = useTheme();
  const format = useAmountFormat();
  const total = amount(tree, 'total') ?? 0;
  if (tree.nodes.length === 0 && !total)
    return <Notice title="No zone ends here">Try another range or thread.</Notice>;
  return (
    <FlameGraph<FlameNode>
      {...{ nodes: tree.nodes, total, filter }}
      totalOf={(node) => amount(node, 'total')}
      colourOf={({ name }) => nameColour(name, theme)}
      describe={(node) => (
        <>
          <ZoneLink name={node.name} />
          <span>{format(amount(node, 'total'))}</span>
          <span>{formatPercent((amount(node, 'total') ?? 0) / total)} of all</span>
          <span>{format(amount(node, 'self'))} self</span>
          <span>{countOf(node.count, 'call')}</span>
        </>
      )}
    />
  );
}

function Functions({ stacks, filter }: { stacks: Stacks; filter: string }) {
  const theme = useTheme();
  const format = useAmountFormat();
  const { nodes, weight: total, weight_unit: unit } = stacks;
  if (nodes.length === 0)
    return <Notice title="No sample was taken here">Try another range or thread.</Notice>;
  return (
    <>
      <FlameGraph<StackNode>
        {...{ nodes, total, filter }}
        totalOf={(node) => node.weight}
        colourOf={({ name }) => stackColour(name, theme)}
        describe={(node) => (
          <>
            <strong>{node.name}</strong>
            <span>
              {node.total_ns === null
                ? `${formatNumber(node.weight)} ${unit}`
                : format(node.total_ns)}
            </span>
            <span>{formatPercent(node.weight / total)} of all</span>
            <span>{countOf(node.samples, 'sample')}</span>
          </>
        )}
      />
      <HotLines
        lines={stacks.lines}
        times={unit === 'ns' ? { total_ns: 'CPU time' } : { weight: unit }}
      />
    </>
  );
}

export function FlamePage() {
  const { filter = '' } = useRoute().settings;
  const scope = useScope();
  const hasSamples = useHasSamples();
  const zones = useTraceQuery<Flame>('flame', scope);
  const samples = useTraceQuery<Stacks>(hasSamples ? 'stacks' : null, scope, SAMPLES_EVERY_MS);
  const unit = samples.data?.weight_unit ?? 'ns';
  const width = unit === 'ns' ? 'time on the CPU' : unit;
  return (
    <div className="page">
      <ScopeBar answer={zones.data}>
        <h1>Flame graph</h1>
      </ScopeBar>
      <Card
        title="Merged calls"
        hint="Width is total time, over all calls with the same callers. Click a block to zoom."
        tools={<Filter text={filter} onChange={(text) => amend({ filter: text || null })} />}
      >
        <Answer to={zones}>{(tree) => <Zones tree={tree} filter={filter} />}</Answer>
      </Card>
      {hasSamples && (
        <Card title="Sampled functions" hint={`Width is ${width}, inside zones or not`}>
          <Answer to={samples}>{(stacks) => <Functions stacks={stacks} filter={filter} />}</Answer>
        </Card>
      )}
    </div>
  );
}
