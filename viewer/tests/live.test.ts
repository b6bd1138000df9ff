// SPDX-License-Identifier: MIT
// The viewer on a program that streams to `perfzone serve` while people watch.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import type { Page, Route } from 'playwright-core';
import { stop, until } from './stage';
import {
  boxOf,
  drag,
  drawn,
  pointAt,
  region,
  rowLabel,
  setting,
  stageForTests,
  tab,
  viewWhere,
} from './user';

const stage = stageForTests();

function serve(dir: string, listen = '127.0.0.1:0', http = '127.0.0.1:0') {
  return stage.serve('serve', '--dir', dir, '--listen', listen, '--http', http);
}

async function shownState(page: Page, state: string): Promise<void> {
  await page.locator('.state').getByText(state).waitFor();
}

/** Where following has got to: stopping it puts the view into the URL. */
async function followedTo(page: Page): Promise<bigint> {
  await page.getByRole('button', { name: 'Follow', pressed: true }).click();
  const { to } = await viewWhere(page, () => true);
  await page.getByRole('button', { name: 'Follow', pressed: false }).click();
  return to;
}

async function seeItAdvance(page: Page): Promise<void> {
  const first = await followedTo(page);
  await until('the view has moved on', async () => (await followedTo(page)) > first + 200_000_000n);
}

test('two browsers follow one session, and one pauses it for both', async () => {
  const server = await serve('shared');
  const [ann, bob] = [await stage.newPage(), await stage.newPage()];
  await ann.goto(server.url);
  await ann.getByText('No program has connected yet').waitFor();
  await ann.getByText(`PERFZONE_OUTPUT=${server.output} `).waitFor();

  const subject = stage.start('viewer_subject', ['--live'], { PERFZONE_OUTPUT: server.output });
  await shownState(ann, 'live');
  await ann.getByRole('link', { name: 'viewer_subject' }).click();
  await bob.goto(ann.url());
  for (const page of [ann, bob]) {
    await rowLabel(page, 'indexer').waitFor();
    await seeItAdvance(page);
  }

  await drag(bob, bob.locator('canvas.tracks'), 0.3, 0.6);
  await bob.getByRole('button', { name: 'Follow', pressed: false }).waitFor();
  assert.notEqual(setting(ann, 'follow'), null);

  await ann.getByRole('button', { name: 'Pause recording' }).click();
  await shownState(bob, 'paused');
  await bob.getByRole('button', { name: 'Resume recording' }).click();
  await shownState(ann, 'live');
  await seeItAdvance(ann);
  await tab(ann, 'SQL');
  await ann.getByLabel('Query').fill("SELECT id FROM gaps WHERE cause = 'paused'");
  await ann.getByRole('button', { name: 'Run' }).click();
  await region(ann, 'Result').getByRole('table').getByRole('link').click();
  await region(ann, 'Selected call').getByText('Gap', { exact: true }).waitFor();
  await pointAt(ann, 'indexer', 0.5, 'nothing recorded');

  await tab(bob, 'Statistics');
  const beats = bob.getByRole('row').filter({ hasText: 'heartbeat' }).getByRole('cell').nth(1);
  const count = await beats.innerText();
  await until('the statistics grow', async () => (await beats.innerText()) !== count);

  await stop(subject, 'SIGKILL');
  for (const page of [ann, bob]) await shownState(page, 'lost');
});

test('the page says when the server is away, and carries on when it is back', async () => {
  const server = await serve('restarted');
  const subject = stage.start('viewer_subject', ['--live'], { PERFZONE_OUTPUT: server.output });
  const page = await stage.newPage();
  await page.goto(server.url);
  await page.getByRole('link', { name: 'viewer_subject' }).click();
  await rowLabel(page, 'frontend').waitFor();

  const banner = page.getByRole('alert').getByText('Reconnecting');
  server.child.kill('SIGSTOP');
  await banner.waitFor();
  assert.equal(await page.locator('.state').count(), 0, 'it no longer says "live"');
  server.child.kill('SIGCONT');
  await shownState(page, 'live');

  await stop(server.child, 'SIGKILL');
  await banner.waitFor();
  const refusal = page.locator('.toolbar').getByText('cannot be reached');
  await page.getByRole('button', { name: 'Pause recording' }).click();
  await refusal.waitFor();
  await rowLabel(page, 'frontend').waitFor();

  await serve('restarted', new URL(server.output).host, new URL(server.url).host);
  await banner.waitFor({ state: 'detached' });
  await refusal.waitFor({ state: 'detached' });
  await shownState(page, 'live');
  await seeItAdvance(page);
  await stop(subject, 'SIGKILL');
  for (const complaint of stage.complaints.splice(0)) assert.match(complaint, /net::ERR_/);
});

test('after a followed session has ended, the wheel zooms at the pointer', async () => {
  const server = await serve('ended');
  const subject = stage.start('viewer_subject', ['--live'], { PERFZONE_OUTPUT: server.output });
  const page = await stage.newPage();
  await page.goto(server.url);
  await page.getByRole('link', { name: 'viewer_subject' }).click();
  await page.getByRole('button', { name: 'Follow', pressed: true }).waitFor();
  await rowLabel(page, 'frontend').waitFor();
  await stop(subject, 'SIGKILL');
  await shownState(page, 'lost');
  await drawn(page);

  const span = Number(setting(page, 'follow'));
  const end = await page.evaluate(async () => {
    const answer = await fetch('api/v1/sessions');
    return Number(((await answer.json()) as { sessions: { end: string }[] }).sessions[0]?.end);
  });
  const { x, y, width } = await boxOf(page.locator('canvas.tracks'));
  await page.mouse.move(x + 0.9 * width, y + 10);
  await page.mouse.wheel(0, -1000);
  const { to } = await viewWhere(page, ({ from, to }) => Number(to - from) < span / 10);
  assert.ok(Number(to) < end - 0.05 * span, 'the end has left the view');
});

test('after one answer that stalled, the list of sessions keeps its pace', async () => {
  const server = await serve('stalled');
  const page = await stage.newPage();
  await page.clock.install();
  await page.goto(server.url);
  await page.getByText('No program has connected yet').waitFor();

  const list = /\/sessions\?/;
  const held = await new Promise<Route>((hold) => void page.route(list, hold, { times: 1 }));
  await page.clock.pauseAt((await page.evaluate(() => Date.now())) + 12_000);
  stage.start('viewer_subject', ['--live'], { PERFZONE_OUTPUT: server.output });
  await until('the program has connected', async () =>
    (await (await fetch(held.request().url())).text()).includes('viewer_subject'),
  );
  await held.continue();
  await page.getByRole('link', { name: 'viewer_subject' }).waitFor();
  await Promise.all([page.waitForRequest(list), page.clock.runFor(3000)]);
});
