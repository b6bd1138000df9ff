// SPDX-License-Identifier: MIT
// The colours of zones. Red is kept for lock waits and for what is slow.
import type { Theme } from './state/theme';

const HUES = [255, 160, 75, 305, 205, 125, 280, 55, 230, 180, 330, 100, 145];

function shades(tones: readonly string[]): string[] {
  return tones.flatMap((tone) => HUES.map((hue) => `oklch(${tone} ${hue})`));
}

const BY_NAME: Record<Theme, string[]> = {
  light: shades(['0.80 0.10', '0.85 0.08']),
  dark: shades(['0.52 0.105', '0.46 0.085']),
};

/** From ordinary to extreme. */
export const HEAT: Record<Theme, readonly string[]> = {
  light: ['#c9d6e6', '#e6dfae', '#f7cf72', '#f9ac5f', '#f7875f', '#f4616b'],
  dark: ['#3b4a60', '#656540', '#8f7020', '#ad5f1c', '#c2482a', '#d62f4b'],
};

/** The same name has the same colour in every view and every trace. */
export function nameColour(name: string, theme: Theme): string {
  let hash = 2166136261;
  for (let i = 0; i < name.length; i++) hash = Math.imul(hash ^ name.charCodeAt(i), 16777619);
  const colours = BY_NAME[theme];
  return colours[(hash >>> 0) % colours.length] ?? 'gray';
}
