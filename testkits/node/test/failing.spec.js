// Run by kit.test.js, which reads the output.

import { test } from 'minimq-testkit/vitest';

test('fails', { timeout: 120_000 }, async ({ minimq }) => {
  await minimq.send({ topic: 'orders', body: `order ${6 * 7}` });
  throw new Error('on purpose');
});
