// SPDX-License-Identifier: MIT
// Frames with a budget, and what flight recorders keep of them, on tests/runtime/frames.c.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { before, test } from 'node:test';
import { program } from './stage';
import { drawn, region, seeWritten, setting, stageForTests, watchWriting } from './user';

const stage = stageForTests();
let url = '';

function ask(trace: string, query: string): string {
  return stage.perfzone('sql', trace, query, '--csv').trim().split(/\r?\n/)[1] ?? '';
}

before(async () => {
  const keeping = ['--last', '100ms', '--save-on', 'frame>budget'];
  stage.perfzone('record', '-o', 'game.pz', ...keeping, '--', program('runtime_frames'), 'hitch');
  const ring = { PERFZONE_OUTPUT: 'ring', PERFZONE_BUFFER: '1M' };
  await once(stage.start('runtime_ring', ['open_zones'], ring), 'exit');
  stage.perfzone('import', 'out.pzs', '-o', 'snapshot.pz');
  ({ url } = await stage.serve('view', 'game.pz', 'snapshot.pz', '--no-browser'));
});

test('a frame that missed its budget has a panel and a page that say why', async () => {
  const page = await stage.newPage();
  await watchWriting(page);
  const id = ask('game.pz', 'SELECT id FROM frames WHERE number = 100');
  await page.goto(`${url}#/game/timeline?call=${id}`);
  await seeWritten(page, /^budget 150 ms/);
  const panel = region(page, 'Frame');
  await panel.getByText('over its budget of 150 ms').waitFor();
  await panel.getByText('load_texture').waitFor();

  await panel.getByText('Open its page').click();
  await page.getByRole('heading', { name: 'frame 100' }).waitFor();
  await region(page, 'Why was it slow?').getByText('load_texture').first().waitFor();
  await region(page, 'Zones').getByText('entity').waitFor();
  await page.getByRole('button', { name: 'Next' }).click();
  await page.getByRole('heading', { name: 'frame 101' }).waitFor();
  await region(page, 'Zones').getByText('entity').waitFor();
  assert.equal(await region(page, 'Zones').getByText('load_texture').count(), 0);
});

test('a snapshot opens on the time that it has', async () => {
  const page = await stage.newPage();
  await page.goto(`${url}#/snapshot/timeline`);
  await drawn(page);
  const overwritten = Number(ask('snapshot.pz', 'SELECT start_ns + duration_ns FROM gaps'));
  assert.ok(Number(setting(page, 'view')?.split('..')[0]) > 0.9 * overwritten);
});
