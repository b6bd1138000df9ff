// SPDX-License-Identifier: MIT
// Where a zone's slow calls were sampled, set against its normal ones.
import { useState } from 'react';
import type { StackNode, Stacks } from '../api/answers';
import type { Parameters } from '../api/client';
import { HEAT } from '../colours';
import { countOf } from '../quantities';
import { useTheme } from '../state/theme';
import { useAmountFormat, useTraceQuery } from '../state/trace';
import { Card } from '../ui/Card';
import { Choice } from '../ui/Choice';
import { FlameGraph } from '../ui/FlameGraph';
import { Answer, Notice } from '../ui/Notice';
import { HotLines } from './HotLines';

const EVERY_MS = 15_000;
const SIDES = { slow_ns: 'Slow calls', normal_ns: 'Normal calls' };
const TIMES = { slow_ns: 'In a slow call', normal_ns: 'In a normal call' };

type Side = keyof typeof SIDES;

function extraOf({ slow_ns, normal_ns }: Pick<StackNode, Side>): number {
  return slow_ns === null || normal_ns === null ? 0 : Math.max(0, slow_ns - normal_ns);
}

function Comparison({ stacks, side }: { stacks: Stacks; side: Side }) {
  const heat = HEAT[useTheme()];
  const format = useAmountFormat();
  const sides = (Object.keys(SIDES) as Side[]).filter((each) => stacks[each] !== null);
  const total = stacks[side];
  return (
    <>
      {total ? (
        <FlameGraph<StackNode>
          nodes={stacks.nodes}
          total={total}
          totalOf={(node) => node[side]}
          colourOf={(node) => {
            const share = Math.min(1, extraOf(node) / Math.max(1, stacks.slow_ns ?? 0));
            return heat[Math.round(Math.sqrt(share) * (heat.length - 1))] ?? '';
          }}
          describe={(node) => (
            <>
              <strong>{node.name}</strong>
              {sides.map((each) => (
                <span key={each}>
                  {format(node[each])} {TIMES[each].toLowerCase()}
                </span>
              ))}
              <span>{countOf(node.samples, 'sample')}</span>
            </>
          )}
        />
      ) : (
        <Notice title={`No sample fell in the ${SIDES[side].toLowerCase()}`}>
          They used too little of the CPU to be sampled.
        </Notice>
      )}
      {stacks.lines.length > 0 && (
        <HotLines
          lines={stacks.lines}
          times={Object.fromEntries(sides.map((each) => [each, TIMES[each]]))}
        />
      )}
    </>
  );
}

/** Calls longer than `over` are slow. */
export function StacksCard({ zone, over }: { zone: Parameters; over: number | null }) {
  const [chosen, setChosen] = useState<Side>('slow_ns');
  const query = useTraceQuery<Stacks>('stacks', { ...zone, over }, EVERY_MS);
  const { slow_calls: slow = 0, normal_calls: normal = 0 } = query.data ?? {};
  const side = slow === 0 ? 'normal_ns' : normal === 0 ? 'slow_ns' : chosen;
  const compares = slow > 0 && normal > 0;
  return (
    <Card
      title="Sampled stacks"
      hint={`Width is CPU time in the average call.${compares ? ' Red is what slow calls do more of.' : ''}`}
      tools={compares && <Choice label="Of" options={SIDES} value={side} onChange={setChosen} />}
    >
      <Answer to={query}>{(stacks) => <Comparison stacks={stacks} side={side} />}</Answer>
    </Card>
  );
}
