// SPDX-License-Identifier: MIT
// The colours of zones. Red is kept for lock waits and for what is slow.
import type { Theme } from './state/theme';

const HUES = [260, 160, 82, 305, 215, 132, 283, 62, 188, 238];

function shades(tones: readonly string[]): string[] {
  return tones.flatMap((tone) => HUES.map((hue) => `oklch(${tone} ${hue})`));
}

export const NAME_COLOURS: Record<Theme, readonly string[]> = {
  light: shades(['0.80 0.105', '0.86 0.075']),
  dark: shades(['0.545 0.125', '0.485 0.09']),
};

/** Sampled functions are all of one sandy family, so that they do not pass for zones. */
export const STACK_COLOURS: Record<Theme, readonly string[]> = {
  light: ['#f3dfc1', '#eed2b4', '#f1e4b9', '#e8d9c5', '#f5d6c0'],
  dark: ['#5a4630', '#63452f', '#554a2c', '#4f4436', '#684a3a'],
};

/** From ordinary to extreme. */
export const HEAT: Record<Theme, readonly string[]> = {
  light: ['#c9d6e6', '#e6dfae', '#f7cf72', '#f9ac5f', '#f7875f', '#f4616b'],
  dark: ['#3b4a60', '#656540', '#8f7020', '#ad5f1c', '#c2482a', '#d62f4b'],
};

/** An index into NAME_COLOURS. The same name has the same in every view and every trace. */
export function nameShade(name: string): number {
  let hash = 2166136261;
  for (let i = 0; i < name.length; i++) hash = Math.imul(hash ^ name.charCodeAt(i), 16777619);
  return (hash >>> 8) % NAME_COLOURS.light.length;
}

export function cssColour(rgb: number): string {
  return `#${rgb.toString(16).padStart(6, '0')}`;
}

/** A colour that the program chose, made just light or dark enough for labels to be read on it. */
export function chosenColour(rgb: number, theme: Theme): string {
  const lightness = theme === 'light' ? 'max(l, 0.72)' : 'min(l, 0.58)';
  return `oklch(from ${cssColour(rgb)} ${lightness} c h)`;
}

export function nameColour(name: string, theme: Theme): string {
  return NAME_COLOURS[theme][nameShade(name)] ?? 'gray';
}

export function stackColour(name: string, theme: Theme): string {
  const palette = STACK_COLOURS[theme];
  return palette[nameShade(name) % palette.length] ?? 'gray';
}
