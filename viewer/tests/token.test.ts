// SPDX-License-Identifier: MIT
// Signing in to a server that has a read token.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { rowLabel, stageForTests } from './user';

const TOKEN = '0123456789abcdef0123456789abcdef';

const stage = stageForTests();

test('a token signs one browser in, and leaves the address', async () => {
  writeFileSync(join(stage.dir, 'read.token'), `${TOKEN}\n`, { mode: 0o600 });
  const addresses = ['--listen', '127.0.0.1:0', '--http', '127.0.0.1:0'];
  const { url, output } = await stage.serve(
    ...['serve', '--dir', 'traces', '--read-token-file', 'read.token', ...addresses],
  );
  stage.start('viewer_subject', ['--live'], { PERFZONE_OUTPUT: output });

  const page = await stage.newPage();
  await page.goto(url);
  await page.getByText('This server needs a token').waitFor();
  await page.goto(`${url}?token=mistyped`);
  await page.getByText(/token/).first().waitFor();
  assert.equal(await page.getByText('viewer_subject').count(), 0);

  await page.goto(`${url}?token=${TOKEN}`);
  await page.getByRole('link', { name: 'viewer_subject' }).click();
  await page.getByRole('button', { name: 'Pause recording' }).click();
  await page.locator('.state').getByText('paused').waitFor();
  assert.ok(!page.url().includes(TOKEN));
  assert.ok(!(await page.evaluate(() => document.cookie)).includes(TOKEN));
  await page.reload();
  await rowLabel(page, 'frontend').waitFor();

  const colleague = await stage.newPage();
  const { hash } = new URL(page.url());
  await colleague.goto(url + hash);
  await colleague.getByText('This server needs a token').waitFor();
  await colleague.goto(`${url}?token=${TOKEN}${hash}`);
  await rowLabel(colleague, 'frontend').waitFor();
  // The refusal of a wrong token is no page, so the browser guesses at an icon for it.
  for (const complaint of stage.complaints.splice(0))
    assert.match(complaint, /status of 401|favicon\.ico$/);
});
