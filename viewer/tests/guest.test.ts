// SPDX-License-Identifier: MIT
// Hardware counters that a real arm64 kernel read, from the program of .ci/tiers/arm-guest.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { pointAt, region, stageForTests, tab } from './user';

const { PZ_GUEST_BUILD_DIR: guestBuild = '', PZ_SOURCE_DIR: source = '' } = process.env;
const skip = !guestBuild && 'the arm-guest tier runs it';

const stage = stageForTests();

test("the guest's counters are in the panel, the colours and the columns", { skip }, async () => {
  const words = [join(guestBuild, 'bin/counted_zones'), 'loops'];
  const hex = execFileSync(join(source, 'scripts/run-in-arm-guest'), words, { encoding: 'utf8' });
  writeFileSync(join(stage.dir, 'guest.pzs'), Buffer.from(hex, 'hex'));
  stage.perfzone('import', 'guest.pzs', '-o', 'guest.pz');
  const query = `SELECT z.id, c.value, t.name FROM zones z JOIN zone_counters c ON c.zone_id = z.id
    JOIN threads t ON t.id = z.thread_id WHERE c.name = 'instructions' ORDER BY c.value DESC`;
  const [, longest = ''] = stage.perfzone('sql', 'guest.pz', query, '--csv').split(/\r?\n/);
  const [id = '', instructions = '', thread = ''] = longest.split(',');
  // Ten million turns of two instructions, on a CPU that runs one in each cycle.
  assert.ok(Math.abs(Number(instructions) - 2e7) < 2000, instructions);

  const { url } = await stage.serve('view', 'guest.pz', '--no-browser');
  const page = await stage.newPage();
  await page.goto(`${url}#/guest/timeline?call=${id}`);
  const counters = await region(page, 'Counters').innerText();
  assert.match(
    counters,
    new RegExp(`instructions\\S*\\s+${Number(instructions).toLocaleString('en')}`),
  );
  assert.match(counters, /IPC\s+1\.00/);
  await page.getByLabel('Colour by').selectOption('IPC');
  await pointAt(page, thread, 0.5, 'IPC: 1.00');
  await page.locator('.remarks summary').click();
  await page.locator('.remarks').getByText('branch-misses was not measured').waitFor();

  await tab(page, 'Statistics');
  await page.getByRole('row', { name: /^loop .* 1\.00/ }).waitFor();
  for (const title of ['instructions', 'cycles', 'IPC'])
    await page.locator('th').getByText(title).first().waitFor();
});
