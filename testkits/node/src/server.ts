// The minimq process.

import { spawn } from 'node:child_process';
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import type { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import process from 'node:process';
import { setTimeout as pause } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

import { MinimqError } from './model.js';

const START_TIMEOUT_MS = 60_000;
const HOW_TO_INSTALL =
  'Install the tarball that scripts/package builds, or run ' +
  '`cargo install --path crates/minimq-cli` in a checkout of minimq, or set MINIMQ_BIN.';

export interface Server {
  url: string;
  token?: string;
  stop(): Promise<void>;
}

function findBinary(): string {
  const name = process.platform === 'win32' ? 'minimq.exe' : 'minimq';
  const packaged = fileURLToPath(new URL(`../bin/${name}`, import.meta.url));
  return process.env.MINIMQ_BIN || (existsSync(packaged) ? packaged : name);
}

/** The server stops when its standard input closes, and so never outlives this process. */
export async function launch(flags: string[], token?: string): Promise<Server> {
  const binary = findBinary();
  const folder = mkdtempSync(join(tmpdir(), 'minimq-'));
  const readyFile = join(folder, 'ready.json');
  const child = spawn(
    binary,
    ['up', '--ephemeral', '--free-ports', '--exit-with-stdin', '--ready-file', readyFile, ...flags],
    { stdio: ['pipe', 'ignore', 'pipe'], env: { ...process.env, MINIMQ_TOKEN: token } },
  );
  let log = '';
  let failure: string | undefined;
  child.stderr.setEncoding('utf8').on('data', text => (log += text));
  child.on('error', error => (failure = `cannot run ${binary}: ${error.message}. ${HOW_TO_INSTALL}`));
  const closed = new Promise(resolve => child.on('close', resolve)).then(() => {
    failure ??= `minimq did not start:\n${log}`;
  });
  const timer = setTimeout(() => child.kill('SIGKILL'), START_TIMEOUT_MS);
  try {
    while (!existsSync(readyFile)) {
      if (failure) throw new MinimqError('start', failure);
      await pause(2);
    }
    const ready = JSON.parse(readFileSync(readyFile, 'utf8'));
    // A cluster that nobody stops must neither keep this process alive nor fill its memory.
    const stderr = child.stderr.removeAllListeners('data').resume() as Socket;
    const handles = [child, child.stdin as Socket, stderr];
    handles.forEach(handle => handle.unref());
    const stop = async () => {
      handles.forEach(handle => handle.ref());
      child.stdin.destroy();
      await closed;
    };
    return { url: ready.http, token: ready.token, stop };
  } finally {
    clearTimeout(timer);
    rmSync(folder, { recursive: true, force: true });
  }
}
