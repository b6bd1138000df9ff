// SPDX-License-Identifier: MIT
// Fills boxes a level at a time. A dense screen has tens of thousands, too many for a canvas call
// each, so each level is one line of pixels that is then stretched to its height.
import type { Surface } from './surface';

const LEAST_LINE_HEIGHT = 4;
const LINES_AT_A_TIME = 32;

function scratchContext(): CanvasRenderingContext2D {
  const context = document.createElement('canvas').getContext('2d', { willReadFrequently: true });
  if (!context) throw new Error('this browser cannot draw on a canvas');
  return context;
}

interface Pixels {
  solid: Int32Array;
  pale: Int32Array;
}

function asPixels(colours: readonly string[]): Pixels {
  const context = scratchContext();
  colours.forEach((colour, x) => {
    context.fillStyle = colour;
    context.fillRect(x, 0, 1, 1);
  });
  const solid = context.getImageData(0, 0, colours.length, 1).data;
  const pale = solid.map((byte, at) => (at % 4 === 3 ? 128 : byte));
  return { solid: new Int32Array(solid.buffer), pale: new Int32Array(pale.buffer) };
}

export class Scanlines {
  private readonly scratch = scratchContext();
  private readonly known = new Map<string, Pixels>();
  private image = new ImageData(1, 1);
  private pixels = new Int32Array(1);
  /** Of the box that each pixel shows; one of lower rank does not cover it. */
  private ranks = new Uint8Array(1);
  private bands: { top: number; height: number }[] = [];
  private width = 1;
  private ratio = 1;

  constructor(private readonly surface: Surface) {}

  begin(): void {
    const { width } = this.surface.canvas;
    const lines = Math.ceil(this.surface.height / LEAST_LINE_HEIGHT) + 2;
    if (this.image.width !== width || this.image.height !== lines) {
      this.image = new ImageData(width, lines);
      this.pixels = new Int32Array(this.image.data.buffer);
      this.ranks = new Uint8Array(this.pixels.length);
    }
    this.pixels.fill(0, 0, this.bands.length * width);
    this.ranks.fill(0, 0, this.bands.length * width);
    this.bands = [];
    this.width = width;
    this.ratio = devicePixelRatio;
  }

  /** CSS colours as pixels, for fill(). */
  pixelsOf(colours: readonly string[]): Pixels {
    const key = colours.join();
    let pixels = this.known.get(key);
    if (!pixels) this.known.set(key, (pixels = asPixels(colours)));
    return pixels;
  }

  /** Returns a new line's number, or -1 if it would be out of sight. */
  add(top: number, height: number): number {
    if (top > this.surface.height || top + height < 0) return -1;
    return this.bands.push({ top, height }) - 1;
  }

  fill(line: number, left: number, right: number, pixel: number, rank: number): void {
    if (right < 0) return;
    const { pixels, ranks, ratio, width } = this;
    // Each `| 0` keeps the loop in integers, which makes it several times faster.
    const from = Math.min(width, Math.max(0, left) * ratio + 0.5) | 0;
    const least = from + ((ratio + 0.5) | 0);
    const to = Math.min(width, Math.max(least, right * ratio + 0.5)) | 0;
    const first = (line * width) | 0;
    for (let at = (first + from) | 0, end = (first + to) | 0; at < end; at++) {
      if (rank < (ranks[at] ?? 0)) continue;
      ranks[at] = rank;
      pixels[at] = pixel;
    }
  }

  paint(): void {
    const { surface, bands, image, scratch } = this;
    const { canvas } = scratch;
    if (canvas.width !== image.width || canvas.height < bands.length) {
      canvas.width = image.width;
      canvas.height = bands.length + LINES_AT_A_TIME;
    }
    scratch.putImageData(image, 0, 0, 0, 0, image.width, bands.length);
    surface.context.imageSmoothingEnabled = false;
    const width = image.width / this.ratio;
    bands.forEach(({ top, height }, line) => {
      const [y, high] = [surface.snap(top), surface.snap(height)];
      surface.context.drawImage(canvas, 0, line, image.width, 1, 0, y, width, high);
    });
  }
}
