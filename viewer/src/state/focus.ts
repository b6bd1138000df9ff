// SPDX-License-Identifier: MIT
// Keeps the keyboard's focus on the page when the control that has it is replaced or removed.

function focusArea(area: HTMLElement | null): void {
  area?.setAttribute('tabindex', '-1');
  area?.focus({ preventScroll: true });
}

/** Single keys are then shortcuts again, and Tab goes on from the top of the page. */
export function focusPage(): void {
  focusArea(document.querySelector('main'));
}

/** The focus goes to the control's successor of the same label, or else to the part around it. */
export function keepFocusIn(root: HTMLElement): void {
  let trail: HTMLElement[] = [];
  root.addEventListener('focusin', (event) => {
    trail = event.composedPath().filter((target) => target instanceof HTMLElement);
  });
  new MutationObserver(() => {
    const [lost] = trail;
    if (!lost || lost.isConnected || document.activeElement !== document.body) return;
    const area = trail.find((element) => element.isConnected && element.matches('section, main'));
    const label = CSS.escape(lost.getAttribute('aria-label') ?? '');
    const successor = area?.querySelector<HTMLElement>(`button[aria-label="${label}"]`);
    if (successor) successor.focus({ preventScroll: true });
    else if (area) focusArea(area);
    else focusPage();
  }).observe(root, { childList: true, subtree: true });
}
