// SPDX-License-Identifier: MIT
// Asks for what the first page needs before anything is rendered. Left to the components, each
// answer would cost a render and a frame before the next question was asked.
import { request, sessionPath } from './api/client';
import type { EarlyAnswers } from './api/early';
import {
  type Catalog,
  NEWEST_SESSIONS,
  type ServerInfo,
  type SessionList,
  onlySession,
} from './api/types';
import { FLEET_PAGE, currentRoute, redirectTo } from './state/route';
import { parseRange, rangeText, viewportOf, wholeTrace } from './time/viewport';
import { LABELS_WIDTH, layOut, parseToggled } from './timeline/layout';
import { TileLoader, tracksIn } from './timeline/tiles';

const PATIENCE_MS = 1000;
const BARS_HEIGHT = 150;

async function askForCatalog(answers: EarlyAnswers): Promise<Catalog | null> {
  const ask = async <T>(path: string) => {
    const answer = await request<T>(path);
    answers.set(path, answer);
    return answer;
  };
  if (currentRoute().session === null && currentRoute().page === FLEET_PAGE) return null;
  const id =
    currentRoute().session ??
    onlySession(
      ...(await Promise.all([ask<ServerInfo>('server'), ask<SessionList>(NEWEST_SESSIONS)])),
    );
  return id === null ? null : ask<Catalog>(sessionPath(id, 'catalog'));
}

/** There is no canvas yet to measure. A wrong guess at its size costs only a second request. */
function startFirstTile(catalog: Catalog): TileLoader | null {
  const { page, settings } = currentRoute();
  const range = parseRange(settings.view);
  if (page !== 'timeline' || !range || settings.colour) return null;
  const { id, commit } = catalog.session;
  const tracks = tracksIn(
    layOut(catalog, parseToggled(settings.toggled)),
    0,
    innerHeight - BARS_HEIGHT,
  );
  const loader = new TileLoader(id);
  loader.want({
    view: viewportOf(range),
    width: innerWidth - LABELS_WIDTH,
    ...tracks,
    counter: null,
    commit,
  });
  return loader;
}

/** What fails or is slow is left out: the page asks again, and says what is wrong. */
export async function askEarly(): Promise<EarlyAnswers> {
  const answers: EarlyAnswers = new Map();
  const route = currentRoute();
  const catalog = await Promise.race([
    askForCatalog(answers).catch(() => null),
    new Promise<null>((resolve) => setTimeout(resolve, PATIENCE_MS, null)),
  ]);
  if (!catalog || currentRoute() !== route) return answers;

  const { session } = catalog;
  answers.set(sessionPath(session.id), { session });
  if (route.session === null) {
    const whole = rangeText(wholeTrace(BigInt(session.end)));
    redirectTo(session.id, session.state === 'live' ? {} : { view: whole });
  }
  answers.set(sessionPath(session.id, 'timeline'), startFirstTile(catalog));
  return answers;
}
