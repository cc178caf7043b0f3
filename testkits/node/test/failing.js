// Run by kit.test.js, which reads the output.

import { test } from 'node:test';

import { startMinimq } from 'minimq-testkit/node-test';

test('fails', async t => {
  const mq = await startMinimq(t);
  await mq.send({ topic: 'orders', body: `failed order ${6 * 7}` });
  throw new Error('on purpose');
});

// A timeout ends a test in the same way.
const cancel = new globalThis.AbortController();
test('is cancelled', { signal: cancel.signal }, async t => {
  const mq = await startMinimq(t);
  await mq.send({ topic: 'orders', body: `hung order ${6 * 7}` });
  cancel.abort();
  await new Promise(() => {});
});
