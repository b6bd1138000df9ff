// SPDX-License-Identifier: MIT
// The fleet page and the list of sessions, on a server that holds a made-up fleet.
import assert from 'node:assert/strict';
import { before, test } from 'node:test';
import { type Server, until } from './stage';
import { back, drag, region, setting, stageForTests } from './user';

const stage = stageForTests();
const HOSTS = 240;
let server: Server;

before(async () => {
  const start = Math.floor(Date.now() / 1000) - 660;
  stage.run('fleet_traces', 'traces', '0', String(HOSTS), String(start), '600', '12');
  server = await stage.serve('serve', '--dir', 'traces', '--listen', ':0', '--http', ':0');
});

test('a spike leads to why, and why to the call on its timeline', async () => {
  const page = await stage.newPage();
  await page.goto(server.url);
  await page.getByRole('link', { name: 'Fleet' }).click();
  const chart = region(page, 'request over time');
  await chart.getByText('build=1.5').waitFor();
  assert.equal(await chart.locator('.series').count(), 2);
  assert.deepEqual(await chart.locator('.deploy').allTextContents(), ['shop 1.5']);

  await drag(page, chart.getByRole('img'), 0.7, 0.9);
  const why = region(page, 'Why are some calls slow?');
  await why.getByText('build=1.5 has 100% of the slow calls').waitFor();
  await page.reload();
  await why.getByRole('link', { name: 'Show the slowest call' }).click();
  await page
    .getByText(/^5\.\d+\sms$/)
    .first()
    .waitFor();
  assert.match(page.url(), /#\/web\d+\/timeline/);
  assert.ok(setting(page, 'call'));
});

test('the chart goes by any label or argument, and narrows to one value', async () => {
  const page = await stage.newPage();
  await page.goto(`${server.url}#fleet?by=host`);
  await page.getByText(`${HOSTS - 10} more`).waitFor();
  await page.getByLabel('By', { exact: true }).fill('cmd');
  await page.keyboard.press('Enter');
  await region(page, 'request by cmd').getByRole('cell', { name: 'del' }).click();
  await page.getByRole('button', { name: 'cmd=del' }).waitFor();
  await until('one line is left', async () => (await page.locator('.series').count()) === 1);
});

test('the list groups and filters sessions that it has not fetched', async () => {
  const page = await stage.newPage();
  await page.goto(server.url);
  const sessions = region(page, 'Sessions');
  await sessions.getByText(`${HOSTS} sessions`).waitFor();
  await sessions.getByRole('button', { name: 'Fetch more of the other 40' }).waitFor();

  await page.getByLabel('Group by').selectOption('build');
  await region(page, 'By build').getByRole('cell', { name: '1.4' }).click();
  await sessions.getByText('180 sessions').waitFor();
  await page.getByLabel('Where').fill('region=eu');
  await page.keyboard.press('Enter');
  await sessions.getByText('60 sessions').waitFor();
  await back(page);
  await sessions.getByLabel('Filter').fill('WEB200');
  await sessions.getByText('1 session,').waitFor();
});
