// SPDX-License-Identifier: MIT
// The NAME=VALUE conditions that narrow the fleet's pages. They are kept in the URL, a line each.
import { useId, useState } from 'react';
import { type Change, currentRoute, go, useRoute } from '../state/route';

function conditionsIn(setting: string | undefined): string[] {
  return setting ? setting.split('\n') : [];
}

export function useConditions(): string[] {
  return conditionsIn(useRoute().settings.where);
}

export function withCondition(condition: string): Change {
  const all = new Set([...conditionsIn(currentRoute().settings.where), condition]);
  return { where: [...all].join('\n') };
}

export function LabelFilter({ suggestions }: { suggestions: string[] }) {
  const conditions = useConditions();
  const [text, setText] = useState('');
  const listId = useId();
  const add = (condition: string) => {
    go(withCondition(condition));
    setText('');
  };
  const remove = (condition: string) => {
    const left = conditions.filter((other) => other !== condition);
    go({ where: left.length > 0 ? left.join('\n') : null });
  };
  return (
    <form
      className="label-filter"
      onSubmit={(event) => {
        event.preventDefault();
        add(text.trim());
      }}
    >
      {conditions.map((condition) => (
        <button
          key={condition}
          type="button"
          className="badge accent"
          title="Remove this condition"
          onClick={() => remove(condition)}
        >
          {condition} ×
        </button>
      ))}
      <input
        type="search"
        aria-label="Where"
        placeholder="Where name=value"
        title="A name, = and a value, then Enter"
        required
        pattern="[^=]+=.*"
        spellCheck={false}
        list={listId}
        value={text}
        onChange={({ target }) => setText(target.value)}
      />
      <datalist id={listId}>
        {suggestions.map((suggestion) => (
          <option key={suggestion} value={suggestion} />
        ))}
      </datalist>
    </form>
  );
}
