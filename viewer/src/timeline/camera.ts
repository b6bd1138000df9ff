// SPDX-License-Identifier: MIT
// Moves the viewport: at once for a drag, and smoothly for the wheel, held keys and following.
import {
  NARROWEST_SPAN,
  type TimeRange,
  type Viewport,
  confined,
  offsetOf,
  shifted,
  viewportOf,
  zoomed,
} from '../time/viewport';

const ZOOM_EASE_MS = 45;
const FOLLOW_EASE_MS = 120;
const KEY_ZOOM_PER_MS = 0.005;
const KEY_SCREENS_PER_MS = 0.0012;
const FOLLOWED_END_PLACE = 0.98;

export class Camera {
  view: Viewport = viewportOf({ from: 0n, to: 1n });
  end = 0n;
  /** Whether the end may still move. */
  isLive = false;
  following = false;
  /** -1, 0 or 1, while a key is held. */
  readonly held = { zoom: 0, pan: 0 };
  /** The place on screen that a zoom keeps still. */
  anchor = 0.5;
  /** The logarithm of the zoom that is still to come. */
  private owedZoom = 0;

  /** `moved` is called for what the reader does, but not for following. */
  constructor(private readonly moved: () => void) {}

  show(range: TimeRange): void {
    this.following = false;
    this.owedZoom = 0;
    this.view = viewportOf(range);
  }

  follow(span: number): void {
    this.following = true;
    this.owedZoom = 0;
    this.view = shifted({ start: this.end, fraction: 0, span }, -span * FOLLOWED_END_PLACE);
  }

  panBy(screens: number): void {
    this.following = false;
    this.view = confined(shifted(this.view, screens * this.view.span), this.end);
    this.moved();
  }

  zoomBy(logarithm: number): void {
    this.owedZoom += logarithm;
    this.moved();
  }

  /** Returns whether it is still on its way. */
  advance(elapsedMs: number): boolean {
    if (this.held.pan) this.panBy(this.held.pan * KEY_SCREENS_PER_MS * elapsedMs);
    if (this.held.zoom) this.owedZoom += this.held.zoom * KEY_ZOOM_PER_MS * elapsedMs;
    if (this.owedZoom) {
      const last = Math.abs(this.owedZoom) < 0.004;
      const step = this.owedZoom * (last ? 1 : 1 - Math.exp(-elapsedMs / ZOOM_EASE_MS));
      this.owedZoom -= step;
      this.zoomNow(Math.exp(step));
    }
    const catchingUp = this.following && this.catchUp(elapsedMs);
    return catchingUp || this.owedZoom !== 0 || this.held.pan !== 0 || this.held.zoom !== 0;
  }

  private zoomNow(factor: number): void {
    // An end that stands still is no reason to zoom anywhere but at the pointer.
    this.following &&= this.isLive;
    const widest = Math.max(1.5 * Number(this.end), this.view.span, 100 * NARROWEST_SPAN);
    const span = Math.min(widest, Math.max(NARROWEST_SPAN, this.view.span * factor));
    const view = zoomed(this.view, span, this.following ? FOLLOWED_END_PLACE : this.anchor);
    this.view = this.following ? view : confined(view, this.end);
    this.moved();
  }

  private catchUp(elapsedMs: number): boolean {
    const { span } = this.view;
    const behind = offsetOf(this.view, this.end) - span * FOLLOWED_END_PLACE;
    // Gliding over more than a screen would show nothing but a blur.
    const jump = Math.abs(behind) > span || Math.abs(behind) < span / 4000;
    const share = jump ? 1 : 1 - Math.exp(-elapsedMs / FOLLOW_EASE_MS);
    this.view = shifted(this.view, behind * share);
    return !jump;
  }
}
