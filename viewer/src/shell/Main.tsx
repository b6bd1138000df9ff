// SPDX-License-Identifier: MIT
// The part of the window below the top bar, which scrolls.
import { type ReactNode, useRef } from 'react';
import { useKeptScroll } from '../state/scroll';

export function Main({ children }: { children: ReactNode }) {
  const element = useRef<HTMLElement>(null);
  useKeptScroll('page', element);
  return <main ref={element}>{children}</main>;
}
