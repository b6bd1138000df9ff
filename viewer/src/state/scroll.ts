// SPDX-License-Identifier: MIT
// Keeps scroll positions in the history's entries, for a reload and for Back. Browsers do that only
// for the window, and only for content that is there at once.
import { type RefObject, useEffect } from 'react';

/** Browsers limit how often the history may be written. */
const SETTLE_MS = 100;

type Scroller = 'page' | 'tracks';
type Positions = Partial<Record<Scroller, number>>;

function positions(): Positions {
  return (history.state ?? {}) as Positions;
}

/** Whether the reader has had this scroller open at this entry of the history before. */
export function isRevisited(name: Scroller): boolean {
  return positions()[name] !== undefined;
}

export function useKeptScroll(name: Scroller, ref: RefObject<HTMLElement>): void {
  useEffect(() => {
    const element = ref.current;
    if (!element) return undefined;
    const listening = new AbortController();
    const options = { signal: listening.signal, passive: true };

    // The content comes with later answers, so this goes on until it fits or the reader acts.
    let owed = positions()[name] ?? null;
    const restore = () => {
      if (owed !== null) element.scrollTop = owed;
      if (owed === null || element.scrollTop >= owed - 1) stopRestoring();
    };
    const growth = new MutationObserver(restore);
    const stopRestoring = () => {
      owed = null;
      growth.disconnect();
    };
    growth.observe(element, { subtree: true, childList: true, attributes: true });
    for (const event of ['wheel', 'pointerdown', 'keydown', 'hashchange'])
      addEventListener(event, stopRestoring, options);
    restore();

    let timer: ReturnType<typeof setTimeout> | undefined;
    const save = () =>
      history.replaceState({ ...positions(), [name]: owed ?? element.scrollTop }, '');
    const saveSoon = () => {
      clearTimeout(timer);
      timer = setTimeout(save, SETTLE_MS);
    };
    element.addEventListener('scroll', saveSoon, options);
    addEventListener('hashchange', saveSoon, options);
    save();

    return () => {
      listening.abort();
      stopRestoring();
      clearTimeout(timer);
    };
  }, [name, ref]);
}
