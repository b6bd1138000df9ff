// SPDX-License-Identifier: MIT
// The search field. Its results open beside the timeline.
import { useEffect, useRef, useState } from 'react';
import { focusPage } from '../state/focus';
import { amend, go, useRoute } from '../state/route';
import { useKeys } from '../state/useKeys';
import { Icon } from '../ui/Icon';

const TYPING_PAUSE_MS = 200;

export function SearchBox() {
  const { page, settings } = useRoute();
  const [typed, setTyped] = useState<string | null>(null);
  const input = useRef<HTMLInputElement>(null);
  useKeys({ '/': () => input.current?.select() });

  useEffect(() => {
    if (typed === null) return undefined;
    const timer = setTimeout(() => {
      (page === 'timeline' ? amend : go)({
        page: 'timeline',
        q: typed.trim() ? typed : null,
        skip: null,
      });
      setTyped(null);
    }, TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [typed, page]);

  return (
    <label className="search-box">
      <Icon name="search" />
      <input
        ref={input}
        type="search"
        aria-label="Search"
        placeholder="name id=3 duration>10ms"
        spellCheck={false}
        value={typed ?? settings.q ?? ''}
        onChange={({ target }) => setTyped(target.value)}
        onKeyDown={({ key, currentTarget }) => {
          if (key === 'Enter') setTyped(currentTarget.value);
          if (key === 'Enter' || key === 'Escape') focusPage();
        }}
      />
      <kbd>/</kbd>
    </label>
  );
}
