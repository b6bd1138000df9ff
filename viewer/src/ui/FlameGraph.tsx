// SPDX-License-Identifier: MIT
// A call tree as a flame graph, which zooms to the block that is clicked.
import { type ReactNode, useState } from 'react';
import { go, useRoute } from '../state/route';
import { useAmountFormat } from '../state/trace';

const LEVEL_HEIGHT = 26;
const NARROWEST_SHARE = 0.0006;

/** Depth first. `parent` is an index among the nodes. */
interface Branch {
  name: string;
  parent: number | null;
  depth: number;
}

interface Block {
  node: Branch;
  index: number;
  parent: Block | null;
  left: number;
  total: number;
  /** Where its next child goes. */
  filled: number;
}

function blocksOf(nodes: Branch[], totals: number[]): { blocks: Block[]; drawn: number } {
  const blocks: Block[] = [];
  const top = { filled: 0 };
  for (const [index, node] of nodes.entries()) {
    const parent = blocks[node.parent ?? -1] ?? null;
    const left = (parent ?? top).filled;
    const total = totals[index] ?? 0;
    (parent ?? top).filled += total;
    blocks.push({ node, index, parent, left, total, filled: left });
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

interface Props<Node> {
  nodes: Node[];
  /** Of everything, also what is too small to have a node. */
  total: number;
  totalOf: (node: Node) => number | null;
  colourOf: (node: Node) => string;
  describe: (node: Node) => ReactNode;
  filter?: string;
}

export function FlameGraph<Node extends Branch>(props: Props<Node>) {
  const { nodes, total, totalOf, colourOf, describe, filter = '' } = props;
  const format = useAmountFormat();
  const [hovered, setHovered] = useState<string>();
  const { blocks, drawn } = blocksOf(
    nodes,
    nodes.map((node) => totalOf(node) ?? 0),
  );
  const root = blockAt(blocks, useRoute().settings.root);
  const [from, width] = root ? [root.left, root.total] : [0, total];

  const shown = blocks.flatMap((block) => {
    const left = Math.max(0, (block.left - from) / width);
    const right = Math.min(1, (block.left + block.total - from) / width);
    return right - left >= NARROWEST_SHARE ? [{ block, left, share: right - left }] : [];
  });
  const levels = shown.reduce((most, { block }) => Math.max(most, block.node.depth + 2), 2);
  const colours = nodes.map(colourOf);
  const described = nodes[(blockAt(blocks, hovered) ?? root)?.index ?? -1];

  return (
    <>
      <div className="flame-caption">
        {described ? describe(described) : <span>Point at a block for its figures</span>}
      </div>
      <div className="flames" style={{ height: levels * LEVEL_HEIGHT }}>
        <button className="all" onClick={() => go({ root: null })}>
          all <small>{format(total)}</small>
        </button>
        {!root && total - drawn > NARROWEST_SHARE * total && (
          <button
            className="all"
            disabled
            style={{
              top: LEVEL_HEIGHT,
              left: `${(100 * drawn) / total}%`,
              width: `${100 * (1 - drawn / total)}%`,
            }}
          >
            smaller ones <small>{format(total - drawn)}</small>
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
              background: colours[block.index],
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
