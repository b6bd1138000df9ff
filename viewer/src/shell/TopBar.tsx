// SPDX-License-Identifier: MIT
// The bar across the top of every page.
import { type ReactNode, useState } from 'react';
import { toggleTheme } from '../state/theme';
import { useKeys } from '../state/useKeys';
import { IconButton } from '../ui/Icon';
import { KeyboardHelp } from './KeyboardHelp';

export function TopBar({ children }: { children?: ReactNode }) {
  const [helping, setHelping] = useState(false);
  useKeys({ '?': () => setHelping(true), t: toggleTheme });
  return (
    <header className="top-bar">
      <a className="brand" href="#/" title="All sessions">
        <img src="icon.svg" alt="" width="20" height="20" />
        <span>perfzone</span>
      </a>
      {children ?? <span className="spacer" />}
      <IconButton icon="theme" label="Light or dark (T)" onClick={toggleTheme} />
      <IconButton icon="keyboard" label="Keyboard and mouse (?)" onClick={() => setHelping(true)} />
      {helping && <KeyboardHelp onClose={() => setHelping(false)} />}
    </header>
  );
}
