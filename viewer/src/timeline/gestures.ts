// SPDX-License-Identifier: MIT
// Turns the pointer, the wheel and held keys into movement and selection on the timeline.
import { isShortcut } from '../state/useKeys';
import { type TimeRange, between, offsetOf, timeAt } from '../time/viewport';
import type { Hit } from './hit';
import { wholeView } from './paint/overview';
import type { Scene } from './scene';

const CLICK_SLOP_PIXELS = 3;
const WHEEL_ZOOM_PER_PIXEL = 0.003;
const PINCH_ZOOM_PER_PIXEL = 0.012;
const PIXELS_PER_WHEEL_LINE = 32;

/** By position, so that they form a cross on any keyboard layout. */
const HELD_KEYS: Partial<Record<string, readonly ['zoom' | 'pan', number]>> = {
  KeyW: ['zoom', -1],
  KeyS: ['zoom', 1],
  KeyA: ['pan', -1],
  KeyD: ['pan', 1],
  ArrowLeft: ['pan', -1],
  ArrowRight: ['pan', 1],
};

export interface Hover {
  hit: Hit;
  clientX: number;
  clientY: number;
}

export interface Actions {
  hover: (hover: Hover | null) => void;
  select: (id: string | null) => void;
  selectRange: (range: TimeRange | null) => void;
  show: (range: TimeRange) => void;
  /** As `show`, but Back undoes it. */
  jump: (range: TimeRange) => void;
}

interface Drag {
  move: (event: PointerEvent) => void;
  drop?: () => void;
  click: (event: MouseEvent) => void;
}

function apart(a: MouseEvent, b: MouseEvent): boolean {
  return Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY) > CLICK_SLOP_PIXELS;
}

function onDrag(
  element: HTMLElement,
  signal: AbortSignal,
  begin: (event: PointerEvent) => Drag,
): void {
  let active: { drag: Drag; down: PointerEvent; moved: boolean } | null = null;
  let clicked: Drag | null = null;
  const press = (down: PointerEvent) => {
    if (down.button !== 0 || !down.isPrimary) return;
    element.setPointerCapture(down.pointerId);
    active = { drag: begin(down), down, moved: false };
  };
  const move = (event: PointerEvent) => {
    if (active?.down.pointerId !== event.pointerId) return;
    active.moved ||= apart(active.down, event);
    if (active.moved) active.drag.move(event);
  };
  const release = (event: PointerEvent) => {
    if (active?.down.pointerId !== event.pointerId) return;
    if (active.moved) active.drag.drop?.();
    clicked = active.moved ? null : active.drag;
    active = null;
  };
  element.addEventListener('pointerdown', press, { signal });
  element.addEventListener('pointermove', move, { signal });
  element.addEventListener('pointerup', release, { signal });
  element.addEventListener('pointercancel', release, { signal });
  element.addEventListener('click', (event) => clicked?.click(event), { signal });
}

class Gestures {
  /** Its click opens a panel, so by a second click the tracks have moved under the pointer. */
  private firstClick: { event: MouseEvent; hit: Hit | null } | null = null;

  constructor(
    private readonly scene: Scene,
    private readonly actions: Actions,
  ) {}

  placeOf(event: MouseEvent): number {
    const { left } = this.scene.elements.tracks.getBoundingClientRect();
    return Math.max(0, Math.min(1, (event.clientX - left) / this.scene.width));
  }

  hitOf(event: MouseEvent): Hit | null {
    return this.scene.hitAt(event.offsetX, event.offsetY);
  }

  dragRange(down: PointerEvent): Drag {
    const { scene } = this;
    const first = timeAt(scene.camera.view, this.placeOf(down));
    return {
      move: (event) => {
        scene.draftRange = between(first, timeAt(scene.camera.view, this.placeOf(event)));
        scene.repaint();
      },
      drop: () => {
        this.actions.selectRange(scene.draftRange);
        scene.draftRange = null;
      },
      click: () => this.actions.selectRange(null),
    };
  }

  dragTracks(down: PointerEvent): Drag {
    const { camera, elements } = this.scene;
    let last = down;
    return {
      move: (event) => {
        if (event.clientX !== last.clientX)
          camera.panBy((last.clientX - event.clientX) / this.scene.width);
        elements.scroller.scrollTop += last.clientY - event.clientY;
        last = event;
      },
      click: (event) => this.click(event),
    };
  }

  /** Inside the window that marks the view it moves that window; elsewhere it draws a new one. */
  dragOverview(down: PointerEvent): Drag {
    const { camera } = this.scene;
    const timeOf = (event: MouseEvent) => timeAt(wholeView(camera.end), this.placeOf(event));
    const placeInView = (event: MouseEvent) =>
      offsetOf(camera.view, timeOf(event)) / camera.view.span;
    const first = timeOf(down);
    const grip = placeInView(down);
    const slides = grip >= 0 && grip <= 1 && camera.view.span < 0.9 * Number(camera.end);
    return {
      move: (event) => {
        if (slides) camera.panBy(placeInView(event) - grip);
        else this.actions.show(between(first, timeOf(event)));
      },
      click: (event) => camera.panBy(placeInView(event) - 0.5),
    };
  }

  hover(event: PointerEvent): void {
    this.scene.camera.anchor = this.placeOf(event);
    const hit = event.buttons ? null : this.hitOf(event);
    this.scene.elements.tracks.style.cursor = hit ? 'pointer' : event.buttons ? 'grabbing' : '';
    this.actions.hover(hit && { hit, clientX: event.clientX, clientY: event.clientY });
  }

  click(event: MouseEvent): void {
    if (event.detail > 1) return;
    this.firstClick = { event, hit: this.hitOf(event) };
    this.actions.select(this.firstClick.hit?.id ?? null);
  }

  zoomToBox(event: MouseEvent): void {
    const hit =
      this.firstClick && !apart(this.firstClick.event, event) ? this.firstClick.hit : null;
    if (!hit?.boxes.length[hit.index]) return;
    const start = BigInt(hit.boxes.start[hit.index] ?? 0);
    const length = BigInt(hit.boxes.length[hit.index] ?? 0);
    // Months into a tile, a box's start has been rounded to a double.
    const margin = length / 8n + (start > 0n ? start >> 52n : 0n);
    const from = hit.tileFrom + start;
    getSelection()?.removeAllRanges();
    this.actions.jump({ from: from - margin, to: from + length + margin });
  }

  wheel(event: WheelEvent): void {
    event.preventDefault();
    const { camera, elements, width } = this.scene;
    const size = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : PIXELS_PER_WHEEL_LINE;
    const [x, y] = [event.deltaX * size, event.deltaY * size];
    if (event.altKey) elements.scroller.scrollTop += y;
    else if (event.shiftKey || Math.abs(x) > Math.abs(y)) camera.panBy((x || y) / width);
    else {
      // Browsers report a pinch as the wheel with Ctrl held, in small steps.
      const pinch = event.ctrlKey && Math.abs(y) < 50;
      camera.anchor = event.target === elements.overview ? 0.5 : this.placeOf(event);
      camera.zoomBy(y * (pinch ? PINCH_ZOOM_PER_PIXEL : WHEEL_ZOOM_PER_PIXEL));
    }
  }

  key(event: KeyboardEvent): void {
    const { held } = this.scene.camera;
    const [axis, direction = 0] = HELD_KEYS[event.code] ?? [];
    if (!axis) return;
    if (event.type === 'keyup') {
      if (held[axis] === direction) held[axis] = 0;
    } else if (isShortcut(event)) {
      event.preventDefault();
      held[axis] = direction;
      // A tap that is over before the next frame still moves the view.
      if (!event.repeat) this.scene.camera.advance(16);
      this.scene.repaint();
    }
  }
}

export function listenForGestures(scene: Scene, actions: Actions, signal: AbortSignal): void {
  const gestures = new Gestures(scene, actions);
  const { tracks, ruler, overview, scroller } = scene.elements;
  const options = { signal };

  onDrag(tracks, signal, (down) =>
    down.shiftKey ? gestures.dragRange(down) : gestures.dragTracks(down),
  );
  onDrag(ruler, signal, (down) => gestures.dragRange(down));
  onDrag(overview, signal, (down) => gestures.dragOverview(down));
  for (const canvas of [tracks, ruler, overview])
    canvas.addEventListener('wheel', (event) => gestures.wheel(event), { signal, passive: false });
  tracks.addEventListener('pointermove', (event) => gestures.hover(event), options);
  tracks.addEventListener('pointerleave', () => actions.hover(null), options);
  addEventListener('dblclick', (event) => gestures.zoomToBox(event), options);
  scroller.addEventListener('scroll', () => scene.repaint(), options);
  addEventListener('resize', () => scene.repaint(), options);
  addEventListener('keydown', (event) => gestures.key(event), options);
  addEventListener('keyup', (event) => gestures.key(event), options);
  addEventListener('blur', () => Object.assign(scene.camera.held, { zoom: 0, pan: 0 }), options);
}
