// SPDX-License-Identifier: MIT
// A canvas that draws in CSS pixels and lands on device pixels, in the page's own colours.

const INK_NAMES = [
  'surface',
  'surface-raised',
  'border',
  'grid',
  'text',
  'text-muted',
  'accent',
  'danger',
  'warning',
  'path',
  'running',
  'blocked',
  'preempted',
  'unmeasured',
  'on-zone',
  'on-danger',
] as const;

export type Inks = Record<(typeof INK_NAMES)[number], string>;
export type Fill = string | CanvasPattern;

const ELLIPSIS = '…';
const NARROWEST_LETTER = 3;

export class Surface {
  readonly context: CanvasRenderingContext2D;
  width = 0;
  height = 0;
  inks: Inks;
  private ratio = 1;
  private font = '';
  private readonly letterWidths = new Map<string, number>();
  private readonly hatchings = new Map<string, Fill>();

  constructor(readonly canvas: HTMLCanvasElement) {
    // It would be black until its first picture.
    canvas.width = 0;
    const context = canvas.getContext('2d', { alpha: false });
    if (!context) throw new Error('this browser cannot draw on a canvas');
    this.context = context;
    this.inks = this.readTheme();
  }

  readTheme(): Inks {
    const style = getComputedStyle(document.body);
    this.font = `11px ${style.fontFamily}`;
    const entries = INK_NAMES.map((name) => [name, style.getPropertyValue(`--${name}`).trim()]);
    this.inks = Object.fromEntries(entries) as Inks;
    return this.inks;
  }

  /** Sizes and clears the canvas for a new picture. */
  begin(width: number, height: number): void {
    const { canvas, context } = this;
    if (width !== this.width || height !== this.height || devicePixelRatio !== this.ratio) {
      [this.width, this.height, this.ratio] = [width, height, devicePixelRatio];
      canvas.width = Math.max(1, Math.floor(width * this.ratio));
      canvas.height = Math.max(1, Math.floor(height * this.ratio));
      canvas.style.width = `${canvas.width / this.ratio}px`;
      canvas.style.height = `${canvas.height / this.ratio}px`;
      this.hatchings.clear();
    }
    context.setTransform(this.ratio, 0, 0, this.ratio, 0, 0);
    context.font = this.font;
    // Then a text is as wide as its letters, which fit() relies on.
    context.fontKerning = 'none';
    context.textBaseline = 'middle';
    this.fill(this.inks.surface, 0, 0, width, height);
  }

  snap(position: number): number {
    return Math.round(position * this.ratio) / this.ratio;
  }

  /** Canvases compute in single precision, so a far edge is brought near first. */
  clip(x: number): number {
    return Math.max(-8, Math.min(this.width + 8, x));
  }

  fill(fill: Fill, x: number, y: number, width: number, height: number, alpha = 1): void {
    const { context } = this;
    const left = this.snap(x);
    const top = this.snap(y);
    context.fillStyle = fill;
    context.globalAlpha = alpha;
    context.fillRect(left, top, this.snap(x + width) - left, this.snap(y + height) - top);
    context.globalAlpha = 1;
  }

  hatching(colour: string): Fill {
    let pattern = this.hatchings.get(colour);
    if (!pattern) {
      const tile = document.createElement('canvas');
      const size = (tile.width = tile.height = Math.round(7 * this.ratio));
      const pen = tile.getContext('2d');
      if (!pen) return colour;
      pen.strokeStyle = colour;
      pen.lineWidth = 1.5 * this.ratio;
      for (const shift of [-size, 0, size]) {
        pen.moveTo(shift - 1, size + 1);
        pen.lineTo(shift + size + 1, -1);
      }
      pen.stroke();
      const made = this.context.createPattern(tile, 'repeat');
      made?.setTransform(new DOMMatrix().scale(1 / this.ratio));
      pattern = made ?? colour;
      this.hatchings.set(colour, pattern);
    }
    return pattern;
  }

  /** Writes as much of the text as fits, and returns the width it took. */
  write(text: string, colour: string, x: number, middle: number, room = Infinity): number {
    const [fitted, width] = this.fit(text, room);
    if (fitted) {
      this.context.fillStyle = colour;
      this.context.fillText(fitted, this.snap(x), this.snap(middle));
    }
    return width;
  }

  widthOf(text: string): number {
    return this.fit(text, Infinity)[1];
  }

  /** Adds up letters, since measuring each label anew would take most of a frame. */
  private fit(text: string, room: number): [string, number] {
    const ellipsis = this.letterWidth(ELLIPSIS);
    let width = 0;
    let length = 0;
    let cutLength = 0;
    for (const letter of text) {
      width += this.letterWidth(letter);
      if (width > room)
        return cutLength > 1 ? [text.slice(0, cutLength) + ELLIPSIS, room] : ['', 0];
      length += letter.length;
      if (width + ellipsis <= room) cutLength = length;
    }
    return [text, width];
  }

  private letterWidth(letter: string): number {
    let width = this.letterWidths.get(letter);
    if (width === undefined) {
      width = Math.max(NARROWEST_LETTER, this.context.measureText(letter).width);
      this.letterWidths.set(letter, width);
    }
    return width;
  }
}
