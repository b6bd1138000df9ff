// SPDX-License-Identifier: MIT
// Light or dark: the system's choice until the reader makes one.
import { useSyncExternalStore } from 'react';

export type Theme = 'light' | 'dark';

const KEY = 'perfzone-theme';
const system = matchMedia('(prefers-color-scheme: dark)');
const listeners = new Set<() => void>();
let chosen: string | null = null;

try {
  chosen = localStorage.getItem(KEY);
} catch {
  // Storage is blocked, so a choice lasts as long as the page.
}

/** What the style sheet has been told. The system's choice changes before its event comes. */
let applied: Theme = 'light';

function apply(): void {
  if (chosen === 'light' || chosen === 'dark') applied = chosen;
  else applied = system.matches ? 'dark' : 'light';
  document.documentElement.dataset.theme = applied;
  for (const listener of listeners) listener();
}
system.addEventListener('change', apply);
apply();

export function toggleTheme(): void {
  chosen = applied === 'dark' ? 'light' : 'dark';
  apply();
  try {
    localStorage.setItem(KEY, chosen);
  } catch {
    // As above.
  }
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function useTheme(): Theme {
  return useSyncExternalStore(subscribe, () => applied);
}
