// SPDX-License-Identifier: MIT
// Causes that nobody marked: sampled stacks, waits and the critical path.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { type TestContext, before, test } from 'node:test';
import type { Page } from 'playwright-core';
import { program, until } from './stage';
import {
  boxOf,
  colourAt,
  drawn,
  pointAt,
  region,
  rowLabel,
  setting,
  stageForTests,
  viewWhere,
} from './user';

const stage = stageForTests();
let url = '';

before(async () => {
  stage.perfzone('record', '-o', 'causes.pz', '--', program('viewer_troubles'), 'causes');
  ({ url } = await stage.serve('view', 'causes.pz', '--no-browser'));
});

function sql(query: string): string {
  return stage.perfzone('sql', 'causes.pz', query, '--csv').trim().split(/\r?\n/)[1] ?? '';
}

function testSampled(
  title: string,
  place: (() => string) | null,
  body: (page: Page) => Promise<void>,
): void {
  test(title, async (context: TestContext) => {
    if (sql('SELECT count(*) FROM samples') === '0') {
      context.skip('perf_event_open is refused here');
      return;
    }
    const page = await stage.newPage();
    if (place) await page.goto(`${url}#/causes/${place()}`);
    await body(page);
  });
}

const request = (id: number) => () =>
  `timeline?call=${sql(`SELECT id FROM zones WHERE text = 'id=${id}'`)}`;

testSampled('samples lie under the zones as a flame chart', request(7), async (page) => {
  const zone = await pointAt(page, 'frontend', 0.6, 'id=7');
  const caller = await pointAt(page, 'frontend', 0.6, 'plant_causes');
  const callee = await pointAt(page, 'frontend', 0.6, 'rehash_table');
  assert.ok(zone.y < caller.y && caller.y < callee.y);
  await page.mouse.click(callee.x, callee.y);
  assert.match(await region(page, 'Call stack').innerText(), /rehash_table.*plant_causes.*main/s);
});

testSampled('the critical path crosses to the thread waited for', request(50), async (page) => {
  await pointAt(page, 'frontend', 0.6, 'semaphore');
  const { x, width } = await boxOf(page.locator('canvas.tracks'));
  const hop = region(page, 'Critical path').getByRole('link', { name: /^packer running/ });
  await hop
    .getByText(/compress_block/)
    .first()
    .waitFor();
  await drawn(page);
  const row = await boxOf(rowLabel(page, 'packer'));
  const [red = 0, green = 0, blue = 0] = await colourAt(page, {
    x: x + 0.6 * width,
    y: row.y + row.height - 3,
  });
  assert.ok(blue > 200 && red > 1.5 * green, 'a violet line runs along the packer');

  const [call, whole] = [setting(page, 'call'), await viewWhere(page, () => true)];
  await hop.first().click();
  await viewWhere(page, ({ from, to }) => to - from < whole.to - whole.from);
  await pointAt(page, 'packer', 0.5, 'compress_block');
  assert.equal(setting(page, 'call'), call);
});

const SLOW = () => 'zone?zone=request&durations=60000000..600000000000';

testSampled('slow calls are set against normal ones, down to the line', SLOW, async (page) => {
  const card = region(page, 'Sampled stacks');
  const widthOf = async (name: string) =>
    (await boxOf(card.getByRole('button', { name, exact: true }))).width;
  assert.ok((await widthOf('rehash_table')) > 0.7 * (await widthOf('main')));
  await card.getByRole('button', { name: 'rehash_table' }).hover();
  await card.getByText('0 ns in a normal call').waitFor();

  const hottest = await region(page, 'Hot lines').locator('tbody tr').first().innerText();
  const line = Number(/troubles\.c:(\d+)/.exec(hottest)?.[1]);
  const source = await region(page, 'Hot lines').locator('.mono').first().getAttribute('title');
  assert.match(
    readFileSync(resolve(process.env.PZ_BUILD_DIR ?? '', source ?? ''), 'utf8').split('\n')[
      line - 1
    ] ?? '',
    /sink \+=|100000/,
  );

  await card.getByRole('button', { name: 'Normal calls' }).click();
  await card.getByRole('button', { name: 'rehash_table' }).waitFor({ state: 'detached' });
  assert.ok((await widthOf('parse_body')) > 0.7 * (await widthOf('main')));
});

testSampled("why's card names the function, and leads to every culprit", SLOW, async (page) => {
  const card = region(page, 'Why are some calls slow?');
  const culprits = region(page, 'Culprits').getByRole('link');
  await card
    .getByRole('button', { name: /^\d+ more$/ })
    .first()
    .click();
  await until('all are listed', async () => (await culprits.count()) >= 5);
  for (const id of [7, 27, 47, 67, 87])
    assert.equal(await culprits.getByText(new RegExp(`^request id=${id}$`)).count(), 1);

  await card.locator('.finding', { hasText: 'rehash_table' }).getByRole('link').first().click();
  assert.match(await region(page, 'Arguments').innerText(), /id\s+[2468]?7$/);
});

testSampled(
  'the flame graph has every sample',
  () => 'flame',
  async (page) => {
    const card = region(page, 'Sampled functions');
    await card.getByRole('button', { name: 'compress_block' }).hover();
    const count = sql(
      "SELECT count(*) FROM samples WHERE thread_id = (SELECT id FROM threads WHERE name = 'packer')",
    );
    const shown = /(\d+) samples/.exec(await card.locator('.flame-caption').innerText())?.[1];
    assert.ok(Number(shown) <= Number(count) && Number(shown) >= Number(count) - 2);
  },
);

testSampled('a live deadlock shows with no lock recorded', null, async (page) => {
  const anywhere = '127.0.0.1:0';
  const server = await stage.serve('serve', '--dir', 'd', '--listen', anywhere, '--http', anywhere);
  stage.start('viewer_troubles', ['unmarked'], { PERFZONE_OUTPUT: server.output });
  await page.goto(server.url);
  await page.getByRole('link', { name: 'viewer_troubles' }).click();
  await page.getByRole('searchbox').fill('checkout state=unfinished');
  await page.locator('.match').click();
  const waits = region(page, 'Lock waits');
  await waits.getByText('Deadlock').waitFor();
  assert.match(await waits.innerText(), /Waiting .* so far for lock \S+, held by hog\./);
});
