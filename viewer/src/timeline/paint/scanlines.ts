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

export class Scanlines {
  private readonly scratch = scratchContext();
  private readonly known = new Map<string, { solid: number; pale: number }>();
  private image = new ImageData(1, 1);
  private pixels = new Uint32Array(1);
  /** Of the box that each pixel shows; one of lower rank does not cover it. */
  private ranks = new Uint8Array(1);
  private bands: { top: number; height: number }[] = [];
  private ratio = 1;

  constructor(private readonly surface: Surface) {}

  begin(): void {
    const { width } = this.surface.canvas;
    const lines = Math.ceil(this.surface.height / LEAST_LINE_HEIGHT) + 2;
    if (this.image.width !== width || this.image.height !== lines) {
      this.image = new ImageData(width, lines);
      this.pixels = new Uint32Array(this.image.data.buffer);
      this.ranks = new Uint8Array(this.pixels.length);
    }
    this.pixels.fill(0, 0, this.bands.length * width);
    this.ranks.fill(0, 0, this.bands.length * width);
    this.bands = [];
    this.ratio = devicePixelRatio;
  }

  /** A CSS colour as pixels, for fill(). */
  pixelsOf(colour: string): { solid: number; pale: number } {
    let pixels = this.known.get(colour);
    if (!pixels) {
      this.scratch.fillStyle = colour;
      this.scratch.fillRect(0, 0, 1, 1);
      const bytes = this.scratch.getImageData(0, 0, 1, 1).data;
      const word = () => new Uint32Array(bytes.buffer)[0] ?? 0;
      const solid = word();
      bytes[3] = 128;
      this.known.set(colour, (pixels = { solid, pale: word() }));
    }
    return pixels;
  }

  /** Returns a new line's number, or -1 if it would be out of sight. */
  add(top: number, height: number): number {
    if (top > this.surface.height || top + height < 0) return -1;
    return this.bands.push({ top, height }) - 1;
  }

  fill(line: number, left: number, right: number, pixel: number, rank: number): void {
    const { pixels, ranks, ratio } = this;
    const { width } = this.image;
    const from = Math.round(left * ratio);
    const to = Math.max(from + Math.round(ratio), Math.round(right * ratio));
    const end = line * width + Math.min(width, to);
    for (let at = line * width + Math.max(0, from); at < end; at++) {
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
