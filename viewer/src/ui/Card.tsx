// SPDX-License-Identifier: MIT
// The titled boxes and the rows of headline figures that pages are made of.
import type { ReactNode } from 'react';

interface CardProps {
  title: string;
  hint?: ReactNode;
  tools?: ReactNode;
  children: ReactNode;
}

export function Card({ title, hint, tools, children }: CardProps) {
  return (
    <section className="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        <span className="hint">{hint}</span>
        {tools}
      </header>
      {children}
    </section>
  );
}

export function Figures({ figures }: { figures: Record<string, ReactNode> }) {
  return (
    <dl className="figures">
      {Object.entries(figures).map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}
