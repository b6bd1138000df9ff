// SPDX-License-Identifier: MIT
// A field that narrows what a card shows.

export function Filter({ text, onChange }: { text: string; onChange: (text: string) => void }) {
  return (
    <input
      type="search"
      placeholder="Filter"
      aria-label="Filter"
      spellCheck={false}
      value={text}
      onChange={({ target }) => onChange(target.value)}
    />
  );
}
