// SPDX-License-Identifier: MIT
// The grid and labels that the zone's charts share.

export const MARGIN = { left: 62, right: 32, top: 18, bottom: 26 };

export interface Mark {
  at: number;
  label: string;
  strong?: boolean;
}

interface Props {
  width: number;
  height: number;
  across: Mark[];
  up: Mark[];
}

/** Drops the zeros that three-digit figures give to round numbers. */
export function plain(label: string): string {
  return label.replace(/\.0+(?=\D|$)|(\.\d*[1-9])0+(?=\D|$)/, '$1');
}

export function Axes({ width, height, across, up }: Props) {
  const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
  return (
    <g className="axes">
      {up.map(({ at, label }, index) => (
        <g key={index}>
          <line x1={MARGIN.left} x2={right} y1={at} y2={at} />
          <text x={MARGIN.left - 8} y={at + 4} textAnchor="end">
            {label}
          </text>
        </g>
      ))}
      <line className="baseline" x1={MARGIN.left} x2={right} y1={bottom} y2={bottom} />
      {across.map(({ at, label, strong }, index) => (
        <g key={index}>
          <line className="baseline" x1={at} x2={at} y1={bottom} y2={bottom + 4} />
          <text className={strong ? 'slower' : ''} x={at} y={bottom + 17} textAnchor="middle">
            {label}
          </text>
        </g>
      ))}
    </g>
  );
}
