// SPDX-License-Identifier: MIT
// The timeline's canvases and what they show. It paints outside React, at most once a frame, and
// only when something has changed.
import { sessionPath } from '../api/client';
import { earlyAnswer } from '../api/early';
import type { Call, CallDetail, PathStep, SavedRange } from '../api/answers';
import type { Overview, Session } from '../api/types';
import type { Theme } from '../state/theme';
import { ticksFor } from '../time/ticks';
import type { TimeRange } from '../time/viewport';
import { Camera } from './camera';
import { type Colouring, type Extent, shadingByName, zoneShading } from './colouring';
import { type Hit, hitAt } from './hit';
import { LABELS_WIDTH, type Layout, type Row, rowsBetween } from './layout';
import { type Frame, projectionOf, xOf } from './paint/frame';
import { Scanlines } from './paint/scanlines';
import { OverviewStrip } from './paint/overview';
import { paintRuler } from './paint/ruler';
import { Surface } from './paint/surface';
import {
  type Sight,
  paintArrow,
  paintBackdrop,
  paintCriticalPath,
  paintOutline,
  paintRange,
  paintRows,
  paintThinnedTime,
} from './paint/tracks';
import { type Tile, TileLoader, tracksIn } from './tiles';

const RULER_HEIGHT = 24;
const PIXELS_PER_TICK = 90;
const LONGEST_STEP_MS = 100;
const ARROWS_APART = 24;

export interface Elements {
  overview: HTMLCanvasElement;
  ruler: HTMLCanvasElement;
  tracks: HTMLCanvasElement;
  /** Scrolls the rows, and holds their labels beside `tracks`. */
  scroller: HTMLElement;
}

export interface Content {
  session: Session;
  saved: SavedRange[];
  layout: Layout;
  overview: Overview | null;
  colouring: Colouring;
  theme: Theme;
  range: TimeRange | null;
  selected: CallDetail | null;
  hops: PathStep[];
  pickedHop: PathStep | undefined;
  matches: Call[];
}

/** What the page around the canvases shows of them. */
export interface Status {
  base: bigint;
  extent: Extent | null;
  detailed: boolean;
  error: string | null;
}

export interface Listener {
  moved: () => void;
  painted: (status: Status) => void;
  loaded: (tile: Tile) => void;
}

export class Scene {
  readonly camera: Camera;
  /** A range that is still being dragged out. */
  draftRange: TimeRange | null = null;
  private readonly surfaces: Record<'ruler' | 'tracks', Surface>;
  private readonly overview: OverviewStrip;
  private readonly lines: Scanlines;
  private readonly loader: TileLoader;
  private readonly resizes: ResizeObserver;
  private shaded: Pick<Frame, 'tile' | 'shadings'> | null = null;
  private size = { width: 0, height: 0 };
  private scheduled = 0;
  private lastFrameAt: number | null = null;

  constructor(
    readonly elements: Elements,
    private content: Content,
    private readonly listener: Listener,
  ) {
    const { overview, ruler, tracks, scroller } = elements;
    this.surfaces = { ruler: new Surface(ruler), tracks: new Surface(tracks) };
    this.overview = new OverviewStrip(overview);
    this.lines = new Scanlines(this.surfaces.tracks);
    this.camera = new Camera(() => {
      this.repaint();
      listener.moved();
    });
    this.camera.end = BigInt(content.session.end);
    const { id } = content.session;
    const early = earlyAnswer(sessionPath(id, 'timeline'));
    this.loader = early instanceof TileLoader ? early : new TileLoader(id);
    this.loader.onChange = () => this.repaint();
    const measure = () => {
      const width = Math.max(1, scroller.clientWidth - LABELS_WIDTH);
      if (width === this.size.width && scroller.clientHeight === this.size.height) return;
      this.size = { width, height: scroller.clientHeight };
      this.repaint();
    };
    measure();
    this.resizes = new ResizeObserver(measure);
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
      for (const part of [...Object.values(this.surfaces), this.overview]) part.readTheme();
    if (content.theme !== old.theme || content.colouring !== old.colouring) this.shaded = null;
    this.content = content;
    this.camera.end = BigInt(content.session.end);
    this.camera.isLive = content.session.state === 'live';
    this.repaint();
  }

  repaint(): void {
    this.scheduled ||= requestAnimationFrame((now) => {
      const elapsedMs = Math.min(LONGEST_STEP_MS, now - (this.lastFrameAt ?? now - 16));
      const moving = this.camera.advance(elapsedMs);
      this.scheduled = 0;
      this.lastFrameAt = moving ? now : null;
      this.paint(moving);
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
    const complete = this.loader.want({
      view,
      width,
      ...tracksIn(layout, scrollTop, height),
      counter: colouring.by === 'counter' ? colouring.counter : null,
      commit: session.commit,
    });

    // An empty picture would only delay the first real one.
    if (!complete && !this.loader.tile && !this.loader.error) return;

    const range = this.draftRange ?? this.content.range;
    const ticks = ticksFor(view, width / PIXELS_PER_TICK, session.unit);
    const sight = { surface: this.surfaces.tracks, view, layout, scrollTop };
    sight.surface.begin(width, height);
    paintBackdrop(sight, rows, ticks);
    this.paintTile(sight, rows);
    paintThinnedTime(sight, BigInt(session.detail_from), this.content.saved);
    if (range) paintRange(sight.surface, view, range);
    this.paintSelection(sight);

    this.surfaces.ruler.begin(width, RULER_HEIGHT);
    paintRuler(this.surfaces.ruler, view, ticks, range, session.unit);
    this.overview.paint(width, end, overview, view, range);

    const { error } = this.loader;
    this.elements.tracks.ariaBusy = String(moving || !complete);
    this.listener.painted({
      base: ticks.base,
      extent: this.shaded?.shadings.zones.extent ?? null,
      detailed: this.loader.tile?.detailed ?? true,
      error: error && !error.passing ? error.message : null,
    });
  }

  private paintTile({ surface, view, layout, scrollTop }: Sight, rows: Row[]): void {
    const { tile } = this.loader;
    if (!tile) return;
    const { session, colouring, theme } = this.content;
    if (this.shaded?.tile !== tile) {
      this.listener.loaded(tile);
      const zones = zoneShading(colouring, tile, theme);
      this.shaded = { tile, shadings: { zones, byName: shadingByName(tile, theme) } };
    }
    const { origin, scale } = projectionOf(view, surface.width, tile.from);
    const frame = {
      origin: this.lines.begin([this.shaded, layout, scrollTop, scale], origin),
      scale,
      ...this.shaded,
      surface,
      lines: this.lines,
      onTop: [],
      theme,
      unit: session.unit,
      scrollTop,
      endX: xOf(view, surface.width, this.camera.end),
    };
    paintRows(frame, rows);
  }

  private paintSelection(sight: Sight): void {
    const { selected, hops, pickedHop, matches } = this.content;
    const { inks } = sight.surface;
    for (const call of matches) paintOutline(sight, call, inks.warning, 2);
    if (!selected) return;
    if (hops.some((hop) => hop.hops > 0)) paintCriticalPath(sight, hops, pickedHop);
    const wait = selected.holder ? selected : selected.lock_waits[0];
    const { stuck } = selected;
    (stuck.length > 0 ? stuck : [wait]).forEach((link, index) => {
      const waitOfHolder = stuck.find(({ call }) => call.thread_id === link?.holder?.thread_id);
      const target = link?.holder?.call ?? waitOfHolder?.call;
      if (link && target) paintArrow(sight, link.call, target, index * ARROWS_APART);
    });
    paintOutline(sight, selected.call, inks.text, 2);
  }
}
