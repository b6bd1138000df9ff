// SPDX-License-Identifier: MIT
// The URL's fragment holds the whole view: #/SESSION/PAGE?NAME=VALUE...
// The pages about all sessions are #?NAME=VALUE... and #fleet?NAME=VALUE...
import { useSyncExternalStore } from 'react';
import { queryString } from '../api/client';

export interface Route {
  session: string | null;
  page: string;
  settings: Partial<Record<Setting, string>>;
}

/** Settings outlive a change of page, so that coming back finds things as they were. */
export type Setting =
  | 'view' // FROM..TO on the timeline
  | 'follow' // the width of the view while it follows a live session
  | 'call'
  | 'hop' // the start of the step that is picked on the call's critical path
  | 'toggled' // rows that are folded or unfolded against their default
  | 'colour'
  | 'fibers' // 'thread' draws their zones on the threads that ran them
  | 'q'
  | 'in' // the one kind that is searched
  | 'first' // the order of the matches
  | 'skip' // how many matches come before this page
  | 'range' // FROM..TO that statistics cover
  | 'threads'
  | 'by'
  | 'sort'
  | 'filter'
  | 'row' // of a table whose rows have tables of their own
  | 'root' // of the flame graph
  | 'zone'
  | 'site' // the one source line of the zone
  | 'kind'
  | 'durations' // FROM..TO picked on the histogram
  | 'against'
  | 'value'
  | 'before'
  | 'after'
  | 'where' // NAME=VALUE conditions on labels, a line each
  | 'since' // how far back the fleet page looks, or FROM..TO
  | 'spike' // FROM..TO picked on the fleet's chart
  | 'figure'
  | 'draft' // SQL that has not been run yet
  | 'sql';

/** Null removes a setting. */
export type Change = { page?: string } & Partial<Record<Setting, string | null>>;

export const FLEET_PAGE = 'fleet';

function parse(text: string): Route {
  const [, own, ownQuery] = /^#(\w*)(?:\?(.*))?$/s.exec(text) ?? [];
  if (own !== undefined) {
    return {
      session: null,
      page: own,
      settings: Object.fromEntries(new URLSearchParams(ownQuery)),
    };
  }
  const [, session, page, query] = /^#\/([^/?]+)\/?([^?]*)\??(.*)$/s.exec(text) ?? [];
  return {
    // Unlike decodeURIComponent, this puts up with a link that was cut short.
    session: session ? new URLSearchParams(`s=${session.replaceAll('+', '%2B')}`).get('s') : null,
    page: page ? page : 'timeline',
    settings: Object.fromEntries(new URLSearchParams(query)),
  };
}

let fragment = location.hash;
let current = parse(fragment);
const listeners = new Set<() => void>();

function refresh(): void {
  fragment = location.hash;
  current = parse(fragment);
  for (const listener of listeners) listener();
}
addEventListener('hashchange', refresh);

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function currentRoute(): Route {
  return current;
}

export function useRoute(): Route {
  return useSyncExternalStore(subscribe, currentRoute);
}

export function sessionHref(
  session: string,
  { page = 'timeline', ...settings }: Change = {},
): string {
  return `#/${encodeURIComponent(session)}/${page}${queryString(settings)}`;
}

export function serverHref({ page = '', ...settings }: Change): string {
  return `#${page === FLEET_PAGE ? page : ''}${queryString(settings)}`;
}

/** Opens a session in place of the page that is open, which Back will then skip. */
export function redirectTo(session: string, settings: Route['settings'] = {}): void {
  history.replaceState(null, '', sessionHref(session, settings));
  refresh();
}

export function hrefFor(change: Change): string {
  const whole = { page: current.page, ...current.settings, ...change };
  return current.session === null ? serverHref(whole) : sessionHref(current.session, whole);
}

/** Changes the view as a step that Back undoes. */
export function go(change: Change): void {
  const href = hrefFor(change);
  // The state has the scroll positions, which are those of one page.
  const isSamePage = (change.page ?? current.page) === current.page;
  if (href !== location.hash) history.pushState(isSamePage ? history.state : null, '', href);
  refresh();
}

/** Changes the view without adding to the history. */
export function amend(change: Change): void {
  // A link has been followed and its event is still to come. Writing now would undo it.
  if (location.hash !== fragment) return;
  history.replaceState(history.state, '', hrefFor(change));
  refresh();
}
