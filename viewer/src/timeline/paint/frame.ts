// SPDX-License-Identifier: MIT
// What the painters of one picture share.
import type { TrackBoxes, Unit } from '../../api/types';
import type { Theme } from '../../state/theme';
import { type Viewport, offsetOf } from '../../time/viewport';
import type { Shading } from '../colouring';
import type { Lane, Row } from '../layout';
import type { Tile } from '../tiles';
import type { Scanlines } from './scanlines';
import type { Surface } from './surface';

/** Turns the times of one tile into pixels: x = origin + offset * scale. */
export interface Projection {
  origin: number;
  scale: number;
}

export function projectionOf(view: Viewport, width: number, from: bigint): Projection {
  const scale = width / view.span;
  return { origin: offsetOf(view, from) * scale, scale };
}

export function xOf(view: Viewport, width: number, time: bigint): number {
  return projectionOf(view, width, time).origin;
}

export interface Frame extends Projection {
  surface: Surface;
  lines: Scanlines;
  /** What is painted once the lines have been. */
  onTop: (() => void)[];
  tile: Tile;
  shadings: { zones: Shading; byName: Shading };
  theme: Theme;
  unit: Unit;
  scrollTop: number;
  /** Where the recording ends. */
  endX: number;
}

export type LanePainter = (frame: Frame, lane: Lane, boxes: TrackBoxes, row: Row) => void;

/** Calls `visit` with the edges of each box that is on screen. */
export function eachBox(
  { origin, scale }: Projection,
  width: number,
  boxes: TrackBoxes,
  visit: (index: number, left: number, right: number) => void,
): void {
  const { start, length } = boxes;
  for (let index = 0; index < start.length; index++) {
    const from = start[index] ?? 0;
    const left = origin + from * scale;
    const right = origin + (from + (length[index] ?? 0)) * scale;
    if (right >= -4 && left <= width + 4)
      visit(index, Math.max(-8, left), Math.min(width + 8, right));
  }
}

export function nameOf(tile: Tile, boxes: TrackBoxes, index: number): string {
  return tile.names.get(boxes.site_id[index] ?? 0) ?? '';
}
