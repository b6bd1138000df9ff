// SPDX-License-Identifier: MIT
// Names by which threads can be told apart where they are listed outside the timeline.
import { useMemo } from 'react';
import { type Catalog, threadName } from '../api/types';
import { useTrace } from './trace';

function labelThreads({ tracks, processes }: Catalog): Map<string | null, string> {
  const byId = new Map(processes.map((process) => [process.id, process]));
  const threads = tracks.filter(({ id, thread_id }) => id === thread_id);
  const namesakes = new Map<string, number>();
  for (const name of threads.map(threadName)) namesakes.set(name, (namesakes.get(name) ?? 0) + 1);

  return new Map(
    threads.map((thread) => {
      const name = threadName(thread);
      if (namesakes.get(name) === 1) return [thread.id, name];
      const process = processes.length > 1 ? byId.get(thread.process_id ?? '') : undefined;
      const marks = [
        process && `${process.name} pid ${process.pid}`.trim(),
        thread.tid !== process?.pid && (thread.tid ? `tid ${thread.tid}` : `#${thread.id}`),
      ];
      return [thread.id, `${name} (${marks.filter(Boolean).join(', ')})`];
    }),
  );
}

/** By the thread's id. A name that several threads share is followed by the process and the tid. */
export function useThreadLabels(): ReadonlyMap<string | null, string> {
  const { catalog } = useTrace();
  return useMemo(() => labelThreads(catalog), [catalog]);
}
