// SPDX-License-Identifier: MIT
// Keeps a fault in one page from blanking the whole window.
import { Component, type ReactNode } from 'react';
import { Notice } from '../ui/Notice';

export class PageGuard extends Component<{ children: ReactNode }, { fault: string | null }> {
  override state: { fault: string | null } = { fault: null };

  static getDerivedStateFromError(error: unknown) {
    return { fault: String(error) };
  }

  override render() {
    const { fault } = this.state;
    if (fault === null) return this.props.children;
    return (
      <Notice title="This page could not be shown">
        <p>The other pages may still work. It is a bug in perfzone, and worth reporting:</p>
        <code>{fault}</code>
      </Notice>
    );
  }
}
