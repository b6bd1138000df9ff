// SPDX-License-Identifier: MIT
// Fills boxes a level at a time. A dense screen has tens of thousands, too many for a canvas call
// each, so each level is one line of pixels that is then stretched to its height. While the view
// pans, the lines are moved along and only the columns that come into sight are filled.
import type { Surface } from './surface';

const LEAST_LINE_HEIGHT = 4;
const LINES_AT_A_TIME = 32;

function scratchContext(): CanvasRenderingContext2D {
  const context = document.createElement('canvas').getContext('2d', { willReadFrequently: true });
  if (!context) throw new Error('this browser cannot draw on a canvas');
  return context;
}

export interface Pixels {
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
  private last = { inputs: [] as unknown[], asked: 0, origin: 0 };
  /** The columns that fill() may change. */
  private from = 0;
  private to = 0;

  constructor(private readonly surface: Surface) {}

  /** The stretch of the screen in which boxes need filling. */
  get open(): { left: number; right: number } {
    return { left: this.from / this.ratio, right: this.to / this.ratio };
  }

  /**
   * Starts a picture that depends on `inputs` and on where its origin lies. Returns the origin to
   * paint with, which during a pan is up to half a pixel off. Asking twice gives the exact one.
   */
  begin(given: unknown[], asked: number): number {
    const { last, surface } = this;
    const { width, height } = surface.canvas;
    const inputs = [...given, width, height, devicePixelRatio];
    const shift = Math.round((asked - last.origin) * devicePixelRatio);
    const pans =
      asked !== last.asked &&
      Math.abs(shift) < width &&
      inputs.every((input, index) => input === last.inputs[index]);
    if (pans) this.move(shift);
    else this.clear();
    this.last = { inputs, asked, origin: pans ? last.origin + shift / devicePixelRatio : asked };
    return this.last.origin;
  }

  private clear(): void {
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
    [this.from, this.to, this.width, this.ratio] = [0, width, width, devicePixelRatio];
  }

  private move(shift: number): void {
    const { width, pixels, ranks } = this;
    const size = this.bands.length * width;
    if (shift > 0) pixels.copyWithin(shift, 0, Math.max(0, size - shift));
    else pixels.copyWithin(0, -shift, size);
    [this.from, this.to] = shift > 0 ? [0, shift] : [width + shift, width];
    for (let first = 0; first < size; first += width) {
      pixels.fill(0, first + this.from, first + this.to);
      ranks.fill(0, first + this.from, first + this.to);
    }
  }

  /** CSS colours as pixels, for fill(). */
  pixelsOf(colours: readonly string[]): Pixels {
    const key = colours.join();
    let pixels = this.known.get(key);
    if (!pixels) this.known.set(key, (pixels = asPixels(colours)));
    return pixels;
  }

  /** The number of the line at that place, or -1 if it is out of sight. */
  lineAt(top: number, height: number): number {
    if (top > this.surface.height || top + height < 0) return -1;
    const line = this.bands.findIndex((band) => band.top === top);
    return line < 0 ? this.bands.push({ top, height }) - 1 : line;
  }

  fill(line: number, left: number, right: number, pixel: number, rank: number): void {
    const { pixels, ranks, ratio, from, to } = this;
    const start = Math.round(left * ratio);
    const end = Math.max(start + Math.round(ratio), Math.round(right * ratio));
    // Each `| 0` keeps the loop in integers, which makes it several times faster.
    const first = (line * this.width) | 0;
    const stop = (first + Math.min(to, Math.max(from, end))) | 0;
    for (let at = (first + Math.max(from, Math.min(to, start))) | 0; at < stop; at++) {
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
