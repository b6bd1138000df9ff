// SPDX-License-Identifier: MIT
// The timeline's canvases and what they show. It paints outside React, at most once a frame, and
// only when something has changed.
import type { Call, CallDetail, Overview, Session } from '../api/types';
import type { Theme } from '../state/theme';
import { ticksFor } from '../time/ticks';
import type { TimeRange } from '../time/viewport';
import { Camera } from './camera';
import { type Colouring, type Extent, type ZoneColours, zoneColours } from './colouring';
import { type Hit, hitAt } from './hit';
import { type Layout, type Row, rowsBetween } from './layout';
import { projectionOf, xOf } from './paint/frame';
import { Scanlines } from './paint/scanlines';
import { paintOverview, paintRuler } from './paint/strips';
import { Surface } from './paint/surface';
import {
  type Sight,
  paintArrow,
  paintBackdrop,
  paintOutline,
  paintRange,
  paintRows,
  paintThinnedTime,
} from './paint/tracks';
import { type Tile, TileLoader } from './tiles';

const OVERVIEW_HEIGHT = 40;
const RULER_HEIGHT = 24;
const PIXELS_PER_TICK = 90;
const NEARBY_PIXELS = 150;
const LONGEST_STEP_MS = 100;

export interface Elements {
  overview: HTMLCanvasElement;
  ruler: HTMLCanvasElement;
  tracks: HTMLCanvasElement;
  /** Scrolls the rows, and holds `labels` beside `tracks`. */
  scroller: HTMLElement;
  labels: HTMLElement;
}

export interface Content {
  session: Session;
  layout: Layout;
  overview: Overview | null;
  colouring: Colouring;
  theme: Theme;
  range: TimeRange | null;
  selected: CallDetail | null;
  matches: Call[];
}

/** What the page around the canvases shows of them. */
export interface Status {
  base: bigint;
  extent: Extent | null;
  error: string | null;
}

export interface Listener {
  moved: () => void;
  painted: (status: Status) => void;
}

function trackIds(rows: Row[]): string[] {
  return [...new Set(rows.flatMap((row) => row.lanes.map((lane) => lane.track.id)))];
}

export class Scene {
  readonly camera: Camera;
  /** A range that is still being dragged out. */
  draftRange: TimeRange | null = null;
  private readonly surfaces: Record<'overview' | 'ruler' | 'tracks', Surface>;
  private readonly lines: Scanlines;
  private readonly loader: TileLoader;
  private readonly resizes: ResizeObserver;
  private colours: { tile: Tile; colours: ZoneColours } | null = null;
  private size = { width: 0, height: 0 };
  private scheduled = 0;
  private lastFrameAt: number | null = null;

  constructor(
    readonly elements: Elements,
    private content: Content,
    private readonly listener: Listener,
  ) {
    const { overview, ruler, tracks, scroller, labels } = elements;
    this.surfaces = {
      overview: new Surface(overview),
      ruler: new Surface(ruler),
      tracks: new Surface(tracks),
    };
    this.lines = new Scanlines(this.surfaces.tracks);
    this.camera = new Camera(() => {
      this.repaint();
      listener.moved();
    });
    this.camera.end = BigInt(content.session.end);
    this.loader = new TileLoader(content.session.id, () => this.repaint());
    this.resizes = new ResizeObserver(() => {
      const width = Math.max(1, scroller.clientWidth - labels.offsetWidth);
      this.size = { width, height: scroller.clientHeight };
      this.repaint();
    });
    this.resizes.observe(scroller);
  }

  get width(): number {
    return this.size.width;
  }

  close(): void {
    cancelAnimationFrame(this.scheduled);
    this.resizes.disconnect();
    this.loader.close();
  }

  show(content: Content): void {
    const old = this.content;
    if (content.theme !== old.theme)
      for (const surface of Object.values(this.surfaces)) surface.readTheme();
    if (content.theme !== old.theme || content.colouring !== old.colouring) this.colours = null;
    this.content = content;
    this.camera.end = BigInt(content.session.end);
    this.repaint();
  }

  repaint(): void {
    this.scheduled ||= requestAnimationFrame((now) => {
      const elapsedMs = Math.min(LONGEST_STEP_MS, now - (this.lastFrameAt ?? now - 16));
      const moving = this.camera.advance(elapsedMs);
      this.scheduled = 0;
      this.lastFrameAt = moving ? now : null;
      if (this.size.width > 0) this.paint(moving);
      if (moving) this.repaint();
    });
  }

  /** `x` and `y` count from the corner of the tracks' canvas. */
  hitAt(x: number, y: number): Hit | null {
    const { tile } = this.loader;
    if (!tile) return null;
    const projection = projectionOf(this.camera.view, this.width, tile.from);
    return hitAt(this.content.layout, tile, projection, x, y + this.elements.scroller.scrollTop);
  }

  private paint(moving: boolean): void {
    const { session, layout, colouring, overview } = this.content;
    const { width, height } = this.size;
    const { view, end } = this.camera;
    const { scrollTop } = this.elements.scroller;
    const rows = rowsBetween(layout, scrollTop, scrollTop + height);
    const nearby = rowsBetween(
      layout,
      scrollTop - NEARBY_PIXELS,
      scrollTop + height + NEARBY_PIXELS,
    );
    const complete = this.loader.want({
      view,
      width,
      tracks: trackIds(rows),
      nearbyTracks: trackIds(nearby),
      counter: colouring.by === 'counter' ? colouring.counter : null,
      commit: session.commit,
    });

    const range = this.draftRange ?? this.content.range;
    const ticks = ticksFor(view, width / PIXELS_PER_TICK, session.unit);
    const sight = { surface: this.surfaces.tracks, view, layout, scrollTop };
    sight.surface.begin(width, height);
    paintBackdrop(sight, rows, ticks);
    this.paintTile(sight, rows);
    paintThinnedTime(sight, BigInt(session.detail_from ?? 0));
    if (range) paintRange(sight.surface, view, range);
    this.paintSelection(sight);

    this.surfaces.ruler.begin(width, RULER_HEIGHT);
    paintRuler(this.surfaces.ruler, view, ticks, range, session.unit);
    this.surfaces.overview.begin(width, OVERVIEW_HEIGHT);
    paintOverview(this.surfaces.overview, end, overview, view, range);

    const { error } = this.loader;
    this.elements.tracks.ariaBusy = String(moving || !complete);
    this.listener.painted({
      base: ticks.base,
      extent: this.colours?.colours.extent ?? null,
      error: error && !error.passing ? error.message : null,
    });
  }

  private paintTile({ surface, view, scrollTop }: Sight, rows: Row[]): void {
    const { tile } = this.loader;
    if (!tile) return;
    const { session, colouring, theme } = this.content;
    if (this.colours?.tile !== tile)
      this.colours = { tile, colours: zoneColours(colouring, tile, theme) };
    const frame = {
      ...projectionOf(view, surface.width, tile.from),
      ...this.colours,
      surface,
      lines: this.lines,
      onTop: [],
      heat: colouring.by !== 'zone',
      theme,
      unit: session.unit,
      scrollTop,
      endX: xOf(view, surface.width, this.camera.end),
    };
    paintRows(frame, rows);
  }

  private paintSelection(sight: Sight): void {
    const { selected, matches } = this.content;
    const { inks } = sight.surface;
    for (const call of matches) paintOutline(sight, call, inks.warning, 2);
    if (!selected) return;
    const wait = selected.holder ? selected : selected.lock_waits[0];
    if (wait?.holder?.call) paintArrow(sight, wait.call, wait.holder.call);
    paintOutline(sight, selected.call, inks.text, 2);
  }
}
