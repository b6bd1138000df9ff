// SPDX-License-Identifier: MIT
// The call tree of all threads, merged into one flame graph.
import type { Flame } from '../api/answers';
import { amount } from '../api/types';
import { amend, useRoute } from '../state/route';
import { useScope, useTraceQuery } from '../state/trace';
import { Card } from '../ui/Card';
import { Filter } from '../ui/Filter';
import { FlameGraph } from '../ui/FlameGraph';
import { Answer, Notice } from '../ui/Notice';
import { ScopeBar } from '../ui/ScopeBar';

export function FlamePage() {
  const { filter = '' } = useRoute().settings;
  const query = useTraceQuery<Flame>('flame', useScope());
  return (
    <div className="page">
      <ScopeBar answer={query.data}>
        <h1>Flame graph</h1>
      </ScopeBar>
      <Card
        title="Merged calls"
        hint="Width is total time, over all calls with the same callers. Click a block to zoom."
        tools={<Filter text={filter} onChange={(text) => amend({ filter: text || null })} />}
      >
        <Answer to={query}>
          {(tree) =>
            tree.nodes.length > 0 || amount(tree, 'total') ? (
              <FlameGraph nodes={tree.nodes} total={amount(tree, 'total') ?? 0} filter={filter} />
            ) : (
              <Notice title="No zone ends here">Try another range or thread.</Notice>
            )
          }
        </Answer>
      </Card>
    </div>
  );
}
