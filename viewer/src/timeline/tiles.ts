// SPDX-License-Identifier: MIT
// Fetches the boxes of what is on screen, and a margin around it. Nothing older is kept, so the
// page's memory depends on the size of the window and not on the trace or the time spent in it.
import { type ApiError, asApiError, queryString, request, sessionPath } from '../api/client';
import type { TimelineAnswer, TrackBoxes } from '../api/types';
import { type TimeRange, type Viewport, padded, rangeOf } from '../time/viewport';

const MARGIN = 0.25;
const PIXELS_PER_CELL = 3;
const TEXT_PIXELS = 60;
const MOST_CELLS = 4096;
const MOST_TRACKS = 256;
const RETRY_MS = 1000;

export interface Need {
  view: Viewport;
  width: number;
  tracks: string[];
  /** Tracks just out of sight, which come along when a request is made anyway. */
  nearbyTracks: string[];
  counter: string | null;
  commit: string;
}

export interface Tile {
  from: bigint;
  to: bigint;
  names: Map<number, string>;
  tracks: Map<string, TrackBoxes>;
}

interface Asked extends TimeRange {
  unitsPerPixel: number;
  tracks: Set<string>;
  counter: string | null;
  commit: string;
}

function meets(asked: Asked, need: Need): boolean {
  // The next tile is asked for while some of this one's margin is left.
  const { from, to } = padded(rangeOf(need.view), MARGIN / 3);
  const zoom = need.view.span / need.width / asked.unitsPerPixel;
  return (
    from >= asked.from &&
    to <= asked.to &&
    zoom > 0.8 &&
    asked.commit === need.commit &&
    asked.counter === need.counter &&
    need.tracks.slice(0, MOST_TRACKS).every((track) => asked.tracks.has(track))
  );
}

export class TileLoader {
  tile: Tile | null = null;
  error: ApiError | null = null;
  private asked: Asked | null = null;
  private busy = false;
  private readonly controller = new AbortController();

  constructor(
    private readonly session: string,
    private readonly changed: () => void,
  ) {}

  /** Returns whether the tile meets the need already. One request runs at a time. */
  want(need: Need): boolean {
    if (this.busy) return false;
    if (need.tracks.length === 0 || (this.asked && meets(this.asked, need))) return true;
    void this.load(need);
    return false;
  }

  close(): void {
    this.controller.abort();
  }

  private async load({ view, width, counter, commit, ...need }: Need): Promise<void> {
    const range = padded(rangeOf(view), MARGIN);
    const tracks = [...new Set([...need.tracks, ...need.nearbyTracks])].slice(0, MOST_TRACKS);
    const cells = Math.ceil((width * (1 + 2 * MARGIN)) / PIXELS_PER_CELL);
    const query = queryString({
      ...range,
      tracks: tracks.join(','),
      cells: Math.max(2, Math.min(MOST_CELLS, cells)),
      text_cells: TEXT_PIXELS / PIXELS_PER_CELL / 2,
      counter,
    });

    this.busy = true;
    const unitsPerPixel = view.span / width;
    this.asked = { ...range, unitsPerPixel, tracks: new Set(tracks), counter, commit };
    try {
      const path = sessionPath(this.session, 'timeline') + query;
      const answer = await request<TimelineAnswer>(path, { signal: this.controller.signal });
      this.tile = {
        from: BigInt(answer.from),
        to: BigInt(answer.to),
        names: new Map(answer.sites.map(({ id, name }) => [id, name])),
        tracks: new Map(answer.tracks.map((boxes) => [String(boxes.id), boxes])),
      };
      this.error = null;
    } catch (caught) {
      this.error = asApiError(caught);
      if (this.error.passing) {
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
        this.asked = null;
      }
    }
    this.busy = false;
    if (!this.controller.signal.aborted) this.changed();
  }
}
