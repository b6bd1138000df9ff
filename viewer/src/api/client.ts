// SPDX-License-Identifier: MIT
// Requests to the server's JSON API.

export type Parameters = Record<string, string | string[] | number | bigint | null | undefined>;

/** The status is 0 when the server could not be reached. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }

  /** Whether asking again may succeed. */
  get passing(): boolean {
    return [0, 502, 503].includes(this.status);
  }
}

export function asApiError(error: unknown): ApiError {
  return error instanceof ApiError ? error : new ApiError(0, 'The server cannot be reached.');
}

export function sessionPath(session: string, route?: string): string {
  return `sessions/${encodeURIComponent(session)}${route ? `/${route}` : ''}`;
}

export function queryString(parameters: Parameters): string {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(parameters)) {
    for (const each of [value ?? []].flat()) query.append(name, String(each));
  }
  const text = query.toString();
  return text && `?${text}`;
}

/** A byte that is not UTF-8 comes as an escape from \udc80 to \udcff, and is shown as \x80 to \xff. */
function spellStrayBytes(json: string): string {
  return json.replace(/\\(?:\\|udc([89a-f].))/g, (all, byte?: string) =>
    byte ? `\\\\x${byte}` : all,
  );
}

const LONGEST_WAIT_MS = 70_000;
/** A browser holds further requests back, which says nothing about the server. */
const CONNECTIONS = 6;
let underWay = 0;

interface Options extends RequestInit {
  /** After this long the server counts as out of reach. By default, longer than any query runs. */
  limitMs?: number;
}

export async function request<T>(
  path: string,
  { limitMs = LONGEST_WAIT_MS, signal, ...options }: Options = {},
): Promise<T> {
  const controller = new AbortController();
  const stop = () => controller.abort();
  const timer = setTimeout(stop, underWay++ < CONNECTIONS ? limitMs : LONGEST_WAIT_MS);
  signal?.addEventListener('abort', stop);
  try {
    signal?.throwIfAborted();
    return await read<T>(
      await fetch(`api/v1/${path}`, { cache: 'no-store', signal: controller.signal, ...options }),
    );
  } finally {
    underWay--;
    clearTimeout(timer);
    signal?.removeEventListener('abort', stop);
  }
}

async function read<T>(response: Response): Promise<T> {
  if (response.ok) return JSON.parse(spellStrayBytes(await response.text())) as T;

  // A proxy in between may answer in its own words.
  const body = (await response.json().catch(() => null)) as { error?: { message: string } } | null;
  throw new ApiError(
    response.status,
    body?.error?.message ?? `The server answered with status ${response.status}.`,
  );
}

/** Resolves after that long, or at once when the signal aborts. */
export function pause(milliseconds: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const finish = () => {
      clearTimeout(timer);
      signal.removeEventListener('abort', finish);
      resolve();
    };
    const timer = setTimeout(finish, milliseconds);
    signal.addEventListener('abort', finish);
  });
}
