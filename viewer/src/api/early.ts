// SPDX-License-Identifier: MIT
// Answers that arrived before the page was first rendered, so that it is rendered whole at once.

/** By path. Under that of the timeline is a loader, whose tile may still be on its way. */
export type EarlyAnswers = Map<string, unknown>;

let answers: EarlyAnswers | null = null;

/** They hold only while `render` runs, so that none is ever stale. */
export function withEarlyAnswers(given: EarlyAnswers, render: () => void): void {
  answers = given;
  render();
  answers = null;
}

export function earlyAnswer(path: string | null): unknown {
  return answers?.get(path ?? '') ?? null;
}
