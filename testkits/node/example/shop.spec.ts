import { test } from 'minimq-testkit/vitest';
import { expect } from 'vitest';

import { startBilling } from './shop.js';

test('a delayed order is billed', { timeout: 120_000 }, async ({ minimq }) => {
  await minimq.seed({ topics: ['orders'] });
  const billing = await startBilling(minimq.grpcAddr);
  await minimq.send({ topic: 'orders', body: 'order 42', delay: '2h' });

  await minimq.advance('2h');

  await minimq.wait({ for: 'consumed', group: 'billing', timeout: 60_000 });
  expect(billing.billed).toEqual(['order 42']);
  await billing.stop();
});
