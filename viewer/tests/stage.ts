// SPDX-License-Identifier: MIT
// What the browser tests and the benchmark stand on: real processes and a real browser.
import { type ChildProcess, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { createInterface } from 'node:readline';
import {
  type Browser,
  type BrowserContextOptions,
  type Page,
  chromium,
  firefox,
} from 'playwright-core';

export const IS_FIREFOX = process.env.PZ_BROWSER === 'firefox';
const PATIENCE_MS = Number(process.env.PZ_PATIENCE_MS ?? 90_000);
const CHROMIUM_FLAGS = [
  '--disable-gpu',
  '--disable-quic',
  '--disable-component-update',
  '--disable-sync',
];

export function program(name: string): string {
  return join(process.env.PZ_BUILD_DIR ?? '', 'bin', name);
}

function browserPath(name: string, variable: string): string {
  const onPath = (process.env.PATH ?? '').split(delimiter).map((dir) => join(dir, name));
  const path = process.env[variable] ?? onPath.find((candidate) => existsSync(candidate));
  if (!path) throw new Error(`${name} is not on PATH; install it, or set ${variable}`);
  return path;
}

function launch(): Promise<Browser> {
  if (!IS_FIREFOX) {
    const executablePath = browserPath('chromium', 'PZ_CHROMIUM');
    return chromium.launch({ executablePath, args: CHROMIUM_FLAGS });
  }
  return firefox.launch({
    // This channel drives an ordinary Firefox, through WebDriver BiDi.
    channel: 'moz-firefox',
    executablePath: browserPath('firefox-esr', 'PZ_FIREFOX'),
    firefoxUserPrefs: {
      // The pages are at 127.0.0.1, and Firefox has no other host to call.
      'network.dns.disabled': true,
      'dom.ipc.processPrelaunch.enabled': false,
      // It would make each profile's picture of a canvas differ.
      'privacy.baselineFingerprintingProtection': false,
    },
  });
}

export async function stop(child: ChildProcess, signal: NodeJS.Signals = 'SIGTERM'): Promise<void> {
  if (child.exitCode !== null || child.signalCode !== null) return;
  const exit = once(child, 'exit');
  child.kill(signal);
  await exit;
}

export interface Server {
  child: ChildProcess;
  url: string;
  /** What a program takes as PERFZONE_OUTPUT; only `serve` has one. */
  output: string;
}

/** Owns a scratch folder, child processes and a browser until it is closed. */
export class Stage {
  readonly dir = mkdtempSync(join(tmpdir(), 'perfzone-viewer-'));
  /** Errors on the console or uncaught, and requests to any other host, of all its pages. */
  readonly complaints: string[] = [];
  private readonly children: ChildProcess[] = [];
  private browser: Browser | null = null;

  run(name: string, ...words: string[]): string {
    return execFileSync(program(name), words, { cwd: this.dir, encoding: 'utf8', stdio: 'pipe' });
  }

  perfzone(...words: string[]): string {
    return this.run('perfzone', ...words);
  }

  start(name: string, words: string[], env: Record<string, string> = {}) {
    const child = spawn(program(name), words, {
      cwd: this.dir,
      env: { ...process.env, ...env },
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    this.children.push(child);
    return child;
  }

  /** Starts `perfzone view` or `perfzone serve`, and reads its addresses off its output. */
  async serve(...words: string[]): Promise<Server> {
    const child = this.start('perfzone', words);
    let said = '';
    child.stderr.on('data', (text: Buffer) => (said += text.toString()));
    let output = '';
    for await (const line of createInterface(child.stdout)) {
      output = /tcp:\/\/\S+/.exec(line)?.[0] ?? output;
      const url = /http:\/\/[^/]+\//.exec(line)?.[0];
      if (url) return { child, url, output };
    }
    throw new Error(`perfzone ${words.join(' ')} gave no address: ${said}`);
  }

  /** Each page has a profile of its own, as another person's browser would. */
  async newPage(options: BrowserContextOptions = {}): Promise<Page> {
    this.browser ??= await launch();
    const page = await this.browser.newPage({ viewport: { width: 1400, height: 900 }, ...options });
    page.setDefaultTimeout(PATIENCE_MS);
    page.on('pageerror', (error) => this.complaints.push(error.stack ?? error.message));
    page.on('console', (message) => {
      if (message.type() === 'error')
        this.complaints.push(`${message.text()} ${message.location().url}`);
    });
    page.on('request', (request) => {
      if (new URL(request.url()).hostname !== '127.0.0.1') this.complaints.push(request.url());
    });
    return page;
  }

  async closePages(): Promise<void> {
    for (const context of this.browser?.contexts() ?? []) await context.close();
  }

  async close(): Promise<void> {
    await this.browser?.close();
    for (const child of this.children) await stop(child, 'SIGKILL');
    rmSync(this.dir, { recursive: true, force: true });
  }
}

export async function until(
  what: string,
  condition: () => boolean | Promise<boolean>,
): Promise<void> {
  const deadline = Date.now() + PATIENCE_MS;
  while (!(await condition())) {
    if (Date.now() > deadline) throw new Error(`timed out waiting until ${what}`);
    await new Promise((resolve) => setTimeout(resolve, 25));
  }
}
