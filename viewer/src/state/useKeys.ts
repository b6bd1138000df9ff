// SPDX-License-Identifier: MIT
// Single-key shortcuts, which keep out of the way of typing and of the browser's own.
import { useEffect, useRef } from 'react';

/** The timeline's menus keep the focus after a choice, so they must let its keys through. */
const TAKES_TYPING = 'input, textarea, dialog, select:not(.timeline-page select)';

export function isShortcut(event: KeyboardEvent): boolean {
  const typing = event.target instanceof Element && event.target.closest(TAKES_TYPING);
  return !typing && !event.ctrlKey && !event.metaKey && !event.altKey;
}

/** The keys are values of KeyboardEvent.key, in lower case. */
export function useKeys(actions: Record<string, (() => void) | undefined>): void {
  const latest = useRef(actions);
  useEffect(() => {
    latest.current = actions;
  });
  useEffect(() => {
    const handle = (event: KeyboardEvent) => {
      const action = latest.current[event.key.toLowerCase()];
      if (!action || !isShortcut(event)) return;
      event.preventDefault();
      action();
    };
    addEventListener('keydown', handle);
    return () => removeEventListener('keydown', handle);
  }, []);
}
