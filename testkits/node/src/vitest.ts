import { test as base } from 'vitest';

import { Minimq, type StartOptions } from './minimq.js';

export interface MinimqFixtures {
  /** A cluster for this test alone. If the test fails, what happened on it is printed. */
  minimq: Minimq;
  /** Override it with `test.extend` or `test.scoped`. */
  minimqOptions: StartOptions;
}

export const test = base.extend<MinimqFixtures>({
  minimqOptions: {},
  minimq: async ({ task, minimqOptions }, use) => {
    const cluster = await Minimq.start(minimqOptions);
    await use(cluster);
    if (task.result?.state === 'fail') console.error(await cluster.report());
    await cluster.stop();
  },
});
