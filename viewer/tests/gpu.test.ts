// SPDX-License-Identifier: MIT
// A GPU's row and a GPU zone's panel, on a recording of tests/gpu/fake.c.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { program } from './stage';
import { region, rowLabel, setting, stageForTests } from './user';

const stage = stageForTests();

function firstId(query: string): string {
  return stage.perfzone('sql', 'gpu.pz', query, '--csv').trim().split(/\r?\n/)[1] ?? '';
}

test('a GPU zone leads to the zone that submitted it', async () => {
  stage.perfzone('record', '-o', 'gpu.pz', '--', program('gpu_fake'), 'disorder');
  const { url } = await stage.serve('view', 'gpu.pz', '--no-browser');
  const parent = firstId(`SELECT id FROM zones WHERE name = 'parent'`);
  const second = firstId(`SELECT id FROM zones WHERE name = 'submit' ORDER BY start_ns LIMIT 1, 1`);
  const page = await stage.newPage();

  await page.goto(`${url}#/gpu/timeline?call=${parent}`);
  await rowLabel(page, 'renamed').first().waitFor();
  await region(page, 'Selected call').getByRole('link', { name: 'submit', exact: true }).click();
  assert.equal(setting(page, 'call'), second);
});
