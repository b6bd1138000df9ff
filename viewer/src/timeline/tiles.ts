// SPDX-License-Identifier: MIT
// Fetches the boxes of what is on screen, and a margin around it. Nothing older is kept, so the
// page's memory depends on the size of the window and not on the trace or the time spent in it.
import { type ApiError, asApiError, pause, queryString, request, sessionPath } from '../api/client';
import { BOX_COLUMNS, type TimelineAnswer, type TrackBoxes } from '../api/types';
import { type TimeRange, type Viewport, offsetOf, timeAt } from '../time/viewport';
import { type Layout, rowsBetween } from './layout';
import { type Run, runsOf } from './runs';

/** In screens to either side of the view. */
interface Margins {
  left: number;
  right: number;
}

/** The next tile is asked for while some of this one's margin is left. */
const MARGIN = { asked: 0.25, least: 0.08 };
/** In the direction of a pan. It cuts the boxes fetched for each screen passed to a third. */
const MARGIN_AHEAD = { asked: 1, least: 0.2 };
/** A tile with more is not made wider, since the server limits its boxes. */
const MOST_BOXES_TO_WIDEN = 80_000;
const PIXELS_PER_CELL = 3;
const TEXT_PIXELS = 30;
const MOST_CELLS = 4096;
const MOST_TRACKS = 256;
const NEARBY_PIXELS = 150;
const RETRY_MS = 1000;

export interface Need {
  view: Viewport;
  width: number;
  tracks: string[];
  /** Tracks just out of sight, which come along when a request is made anyway. */
  nearbyTracks: string[];
  fibers: 'thread' | null;
  counter: string | null;
  commit: string;
}

/** `top` counts from the top of the layout. */
export function tracksIn(
  layout: Layout,
  top: number,
  height: number,
): Pick<Need, 'tracks' | 'nearbyTracks' | 'fibers'> {
  const within = (reach: number) => {
    const rows = rowsBetween(layout, top - reach, top + height + reach);
    return [...new Set(rows.flatMap((row) => row.lanes.map((lane) => lane.track.id)))];
  };
  const fibers = layout.byThread ? 'thread' : null;
  return { tracks: within(0), nearbyTracks: within(NEARBY_PIXELS), fibers };
}

export interface Tile {
  from: bigint;
  to: bigint;
  names: Map<number, string>;
  /** Of the sites for which the program chose one, as 0xRRGGBB. */
  colours: Map<number, number>;
  tracks: Map<string, TrackBoxes>;
  runs: Map<string, Run[]>;
  boxCount: number;
  /** False if the server had no time for the text or the counter of some boxes. */
  detailed: boolean;
}

interface Asked extends TimeRange {
  widened: boolean;
  unitsPerPixel: number;
  tracks: Set<string>;
  fibers: Need['fibers'];
  counter: string | null;
  commit: string;
}

/** `heading` is the direction of a pan: -1, 0 or 1. */
function marginsFor(heading: number, which: keyof typeof MARGIN): Margins {
  return {
    left: (heading < 0 ? MARGIN_AHEAD : MARGIN)[which],
    right: (heading > 0 ? MARGIN_AHEAD : MARGIN)[which],
  };
}

function around(view: Viewport, { left, right }: Margins): TimeRange {
  return { from: timeAt(view, -left), to: timeAt(view, 1 + right) };
}

function meets(asked: Asked, need: Need, heading: number): boolean {
  const { from, to } = around(need.view, marginsFor(heading, 'least'));
  const zoom = need.view.span / need.width / asked.unitsPerPixel;
  return (
    from >= asked.from &&
    to <= asked.to &&
    zoom > 0.8 &&
    asked.commit === need.commit &&
    asked.counter === need.counter &&
    asked.fibers === need.fibers &&
    need.tracks.slice(0, MOST_TRACKS).every((track) => asked.tracks.has(track))
  );
}

/** Parsed arrays change their type with the size of their numbers, which would slow the painters. */
function withTypedColumns(boxes: TrackBoxes<number[]>): TrackBoxes {
  const columns = BOX_COLUMNS.map((name) => [name, new Float64Array(boxes[name])]);
  return { ...boxes, ...Object.fromEntries(columns) } as TrackBoxes;
}

function tileOf(answer: TimelineAnswer): Tile {
  const tracks = answer.tracks.map(withTypedColumns);
  return {
    from: BigInt(answer.from),
    to: BigInt(answer.to),
    names: new Map(answer.sites.map(({ id, name }) => [id, name])),
    colours: new Map(answer.sites.flatMap(({ id, colour }) => (colour ? [[id, colour]] : []))),
    tracks: new Map(tracks.map((boxes) => [boxes.id, boxes])),
    runs: new Map(tracks.map((boxes) => [boxes.id, runsOf(boxes)])),
    boxCount: tracks.reduce((sum, { start }) => sum + start.length, 0),
    detailed: answer.details_complete,
  };
}

export class TileLoader {
  tile: Tile | null = null;
  error: ApiError | null = null;
  onChange: (() => void) | null = null;
  private asked: Asked | null = null;
  private lastView: Viewport | null = null;
  private busy = false;
  private readonly controller = new AbortController();

  constructor(private readonly session: string) {}

  /** Returns whether the tile meets the need already. One request runs at a time. */
  want(need: Need): boolean {
    const heading = this.headingTo(need.view);
    if (this.busy) return false;
    if (need.tracks.length === 0) return true;
    // At rest, the time that the server has for details should go to what is on screen.
    const lacking = this.error !== null || !this.tile?.detailed;
    const spreadThin = heading === 0 && this.asked?.widened && lacking;
    if (this.asked && meets(this.asked, need, heading) && !spreadThin) return true;
    void this.load(need, heading);
    return false;
  }

  close(): void {
    this.controller.abort();
  }

  private headingTo(view: Viewport): number {
    const last = this.lastView;
    this.lastView = view;
    if (last?.span !== view.span || (this.tile?.boxCount ?? 0) > MOST_BOXES_TO_WIDEN) return 0;
    const distance = offsetOf(last, view.start) + view.fraction;
    return Math.abs(distance) < view.span / 2 ? Math.sign(distance) : 0;
  }

  private async load({ view, width, counter, commit, fibers, ...need }: Need, heading: number) {
    const { signal } = this.controller;
    const range = around(view, marginsFor(heading, 'asked'));
    const tracks = [...new Set([...need.tracks, ...need.nearbyTracks])].slice(0, MOST_TRACKS);
    const unitsPerPixel = view.span / width;
    const cells = Math.ceil(Number(range.to - range.from) / unitsPerPixel / PIXELS_PER_CELL);
    const query = queryString({
      ...range,
      tracks: tracks.join(','),
      cells: Math.max(2, Math.min(MOST_CELLS, cells)),
      text_cells: TEXT_PIXELS / PIXELS_PER_CELL,
      counter,
      fibers,
    });

    this.busy = true;
    const widened = heading !== 0;
    const subject = { tracks: new Set(tracks), counter, commit, fibers };
    this.asked = { ...range, widened, unitsPerPixel, ...subject };
    try {
      const path = sessionPath(this.session, 'timeline') + query;
      this.tile = tileOf(await request<TimelineAnswer>(path, { signal }));
      this.error = null;
    } catch (caught) {
      this.error = asApiError(caught);
      if (this.error.passing) await pause(RETRY_MS, signal);
      if (this.error.passing) this.asked = null;
    }
    this.busy = false;
    if (!signal.aborted) this.onChange?.();
  }
}
