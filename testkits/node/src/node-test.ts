import type { TestContext } from 'node:test';
import { setTimeout as pause } from 'node:timers/promises';

import { Minimq, type StartOptions } from './minimq.js';

/** Starts a cluster for one test of `node:test`. If that fails, shows what happened. */
export async function startMinimq(t: TestContext, options?: StartOptions): Promise<Minimq> {
  const cluster = await Minimq.start(options);
  let reported: Promise<void> | undefined;
  t.after(() => {
    if ((t as { passed?: boolean }).passed) return;
    reported = cluster.report().then(text => t.diagnostic(text));
    return reported;
  });
  // Hooks run in the order that they were added, and the test's own still need the cluster, to
  // shut clients down. The signal comes after them all.
  t.signal.addEventListener('abort', async () => {
    await pause(0);
    await reported;
    await cluster.stop();
  });
  return cluster;
}
