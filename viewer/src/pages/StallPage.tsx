// SPDX-License-Identifier: MIT
// Finds the worst stall and goes on to it: the longest of the calls that `why` singles out when it
// is left to choose the zone. That is a costly question, so only this page asks it.
import { useEffect } from 'react';
import type { Suspect, Why } from '../api/answers';
import { amount } from '../api/types';
import { toCallId } from '../state/places';
import { amend, hrefFor, useRoute } from '../state/route';
import { useTraceQuery } from '../state/trace';
import { parseRange } from '../time/viewport';
import { Answer, Notice } from '../ui/Notice';

function worstCall({ culprits, victims }: Why): Suspect | undefined {
  const lengthOf = (call: Suspect) => amount(call, 'duration') ?? 0;
  return [...culprits, ...victims].sort((a, b) => lengthOf(b) - lengthOf(a))[0];
}

export function StallPage() {
  const why = useTraceQuery<Why>('why', { ...parseRange(useRoute().settings.range) });
  const id = why.data && worstCall(why.data)?.id;
  useEffect(() => {
    if (id) amend(toCallId(id));
  }, [id]);

  return (
    <div className="page">
      <Answer to={why}>
        {({ headline }) =>
          !id && (
            <Notice title="No finished call stands out">
              <p>{headline}</p>
              <a href={hrefFor({ page: 'timeline', q: 'state=unfinished', in: null, skip: null })}>
                Look for calls that are stuck
              </a>
            </Notice>
          )
        }
      </Answer>
    </div>
  );
}
