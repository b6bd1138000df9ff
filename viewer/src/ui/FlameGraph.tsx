// SPDX-License-Identifier: MIT
// A call tree as a flame graph, which zooms to the block that is clicked.
import { useState } from 'react';
import { type FlameNode, amount } from '../api/types';
import { nameColour } from '../colours';
import { countOf, formatPercent } from '../quantities';
import { go, useRoute } from '../state/route';
import { useTheme } from '../state/theme';
import { useAmountFormat } from '../state/trace';
import { ZoneLink } from './ZoneLink';

const LEVEL_HEIGHT = 26;
const NARROWEST_SHARE = 0.0006;

interface Block {
  node: FlameNode;
  parent: Block | null;
  left: number;
  total: number;
  /** Where its next child goes. */
  filled: number;
}

function blocksOf(nodes: FlameNode[]): { blocks: Block[]; drawn: number } {
  const blocks: Block[] = [];
  const top = { filled: 0 };
  for (const node of nodes) {
    const parent = blocks[node.parent] ?? null;
    const left = (parent ?? top).filled;
    const total = amount(node, 'total') ?? 0;
    (parent ?? top).filled += total;
    blocks.push({ node, parent, left, total, filled: left });
  }
  return { blocks, drawn: top.filled };
}

/** Names, unlike positions, stay the same while a live trace grows. */
function pathOf(block: Block): string {
  return block.parent ? `${pathOf(block.parent)}\n${block.node.name}` : block.node.name;
}

function blockAt(blocks: Block[], path: string | undefined): Block | null {
  let found: Block | null = null;
  for (const name of path?.split('\n') ?? []) {
    const parent: Block | null = found;
    found = blocks.find((block) => block.parent === parent && block.node.name === name) ?? null;
    if (!found) break;
  }
  return found;
}

interface Props {
  nodes: FlameNode[];
  /** Of all calls, also those too small to have a node. */
  total: number;
  filter: string;
}

export function FlameGraph({ nodes, total, filter }: Props) {
  const theme = useTheme();
  const format = useAmountFormat();
  const [hovered, setHovered] = useState<string>();
  const { blocks, drawn } = blocksOf(nodes);
  const root = blockAt(blocks, useRoute().settings.root);
  const [from, width] = root ? [root.left, root.total] : [0, total];

  const shown = blocks.flatMap((block) => {
    const left = Math.max(0, (block.left - from) / width);
    const right = Math.min(1, (block.left + block.total - from) / width);
    return right - left >= NARROWEST_SHARE ? [{ block, left, share: right - left }] : [];
  });
  const levels = shown.reduce((most, { block }) => Math.max(most, block.node.depth + 2), 2);
  const described = (blockAt(blocks, hovered) ?? root)?.node;

  return (
    <>
      <div className="flame-caption">
        {described ? (
          <>
            <ZoneLink name={described.name} />
            <span>{format(amount(described, 'total'))}</span>
            <span>{formatPercent((amount(described, 'total') ?? 0) / total)} of all</span>
            <span>{format(amount(described, 'self'))} self</span>
            <span>{countOf(described.count, 'call')}</span>
          </>
        ) : (
          <span>Point at a block for its figures</span>
        )}
      </div>
      <div className="flames" style={{ height: levels * LEVEL_HEIGHT }}>
        <button className="all" onClick={() => go({ root: null })}>
          all <small>{format(total)}</small>
        </button>
        {!root && total > drawn && (
          <button
            className="all"
            disabled
            style={{
              top: LEVEL_HEIGHT,
              left: `${(100 * drawn) / total}%`,
              width: `${100 * (1 - drawn / total)}%`,
            }}
          >
            smaller zones <small>{format(total - drawn)}</small>
          </button>
        )}
        {shown.map(({ block, left, share }, index) => (
          <button
            key={index}
            className={block.node.name.toLowerCase().includes(filter.toLowerCase()) ? '' : 'faded'}
            aria-label={block.node.name}
            style={{
              top: (block.node.depth + 1) * LEVEL_HEIGHT,
              left: `${100 * left}%`,
              width: `${100 * share}%`,
              background: nameColour(block.node.name, theme),
            }}
            onClick={() => go({ root: pathOf(block) })}
            onPointerEnter={() => setHovered(pathOf(block))}
            onFocus={() => setHovered(pathOf(block))}
          >
            {share > 0.015 && (
              <>
                {block.node.name} <small>{format(block.total)}</small>
              </>
            )}
          </button>
        ))}
      </div>
    </>
  );
}
