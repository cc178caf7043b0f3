// The console in a real browser, on real clusters. Each group of scenarios shares a page.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { after, afterEach, before, beforeEach, describe, it } from 'node:test';
import { joinAs, launchBrowser, openPage, startCluster } from './fixture.js';

const TOKEN = 's3cret+/=';
const HOSTILE = '<img/src=x/onerror=alert(1)>"\'</td><script>alert(2)</script>';

let browser, cluster, page, problems;

before(async () => { browser = await launchBrowser(); });
after(() => browser.close());
afterEach(() => assert.deepEqual(problems.splice(0), []));

function runOn(command) {
  before(async () => {
    cluster = await startCluster(command);
    ({ page, problems } = await openPage(browser, cluster));
    await page.goto(/console +(\S+)/.exec(cluster.banner)[1]);
    await see('Overview', 'h1');
  });
  after(async () => {
    await page.context().close();
    await cluster.stop();
  });
}

const find = (text, selector = 'main') => page.locator(selector).filter({ hasText: text }).first();
const see = (text, selector) => find(text, selector).waitFor();
const press = (name, within = 'main') => page.locator(within).getByRole('button', { name, exact: true }).first().click();
const fill = (label, text) => page.locator('dialog').getByLabel(label, { exact: true }).fill(text);
const rows = (count) => page.waitForFunction((it) => document.querySelectorAll('tbody tr').length === it, count);
const send = (fields) => cluster.api('messages', { topic: 'orders', body: 'hello', ...fields });
const nextPoll = () => page.waitForRequest(/api\/status/);
const pathOf = (message) => `messages/${message.broker}/${message.position}`;

/** Returns once the view at `address` is on screen, which must not be the one that is now. */
async function go(address) {
  await page.evaluate((hash) => { location.hash = hash; }, `#/${address}`);
  await page.locator(`.page[data-key="#/${address.split('?')[0]}"]`).waitFor();
}

async function submit(verb) {
  await press(verb, 'dialog');
  await page.locator('dialog').waitFor({ state: 'detached' });
}

describe('the demo', () => {
  runOn(['demo']);

  const VIEWS = [
    ['messages?topic=shipping-labels', 'tbody', '89 4c 42 4c'],
    ['topics', 'tbody tr', /order-status.*FIFO.*analytics.*notifications/],
    ['topics/payments', 'main', /transaction.*ledger.*broker-a/s],
    ['groups', 'tbody tr', /billing.*push.*orders/],
    ['groups/notifications', 'tbody tr', /notifications@1.*shipped \|\| delivered/],
    ['clients', 'tbody tr', /storefront@1.*order-deadlines.*orders/],
    ['timers', 'tbody tr', /in \d.*order-deadlines/],
    ['transactions', 'tbody tr', /payments.*checkout.*order-1007/],
    ['dead-letters', 'tbody tr', /billing.*orders.*order-1003/],
    ['why?q=order-1003', '.callout.bad', /Dead letter.*billing.*Fix/],
    ['doctor', '.callout.warn', /without order.*analytics/],
    ['faults', 'tbody tr', /Send.*Slow.*shipping-labels/],
    ['cluster', 'main', /broker-a.*running.*Routes.*orders/],
    ['overview', '.picture', /storefront@1.*orders.*billing.*billing@2/],
  ];

  it('has something to show in every view', async () => {
    for (const [address, selector, text] of VIEWS) {
      await go(address);
      await see(text, selector);
    }
    await page.locator('.lines .flowing').first().waitFor({ state: 'attached' });
    await page.getByRole('img', { name: /^Incoming [1-9]/ }).waitFor();
    await page.getByRole('img', { name: /^Not yet consumed [1-9]/ }).waitFor();
  });

  it('tells the story of a dead letter, and gives it to its group again', async () => {
    await go('dead-letters?key=order-1003');
    await page.locator('tbody a').first().click();
    await see(/Stored.*Delivered.*billing.*Dead letter/, '.timeline');
    await see('"card": "expired"', 'pre');
    await go('dead-letters?key=order-1003');
    await press('Resend these…');
    await see('To resend: 1.', 'dialog');
    await submit('Resend');
    await see('Given to billing again: 1', '.toast');
    await page.mouse.move(0, 0);
    await page.locator('tbody .badge').first().waitFor();
    await page.locator('tbody a').first().click();
    await see(/Dead letter.*Resent/, '.timeline');
    await see(/Deliveries.*billing.*Failed/, '.card');
  });

  it('resends a dead letter from its own page to its group alone', async () => {
    await go('why?q=order-1003');
    // The order's deadline has the same key, and its card moves to the top when it falls due.
    await see(/Dead letter.*--url http.*Resend/, '.card:has(h2 a:text-is("orders")) .callout >> nth=0');
    await go(pathOf((await cluster.api('dead-letters?key=order-1003')).items[0]));
    const [request] = await Promise.all([page.waitForRequest(/resend$/), press('Resend', '.heading')]);
    assert.equal(request.postDataJSON().group, 'billing');
  });

  it('shows every column and every section on half a screen', async () => {
    for (const address of ['groups', 'cluster', 'topics', 'groups/billing', 'dead-letters', 'faults']) {
      await go(address);
      for (const width of [640, 800, 960]) {
        await page.setViewportSize({ width, height: 800 });
        const hidden = await page.locator('.scroll, #sidebar').evaluateAll((all) =>
          all.filter((it) => it.scrollWidth > it.clientWidth + 1).map((it) => it.innerText.slice(0, 60)));
        assert.deepEqual(hidden, [], `${address} at ${width}`);
      }
    }
    await page.setViewportSize({ width: 1280, height: 720 });
    await go('dead-letters');
  });

  it('asks nothing of the cluster while its tab is hidden', async () => {
    const requests = await page.evaluate(async () => {
      const { refresh } = await import('/console/poll.js');
      const realFetch = fetch;
      const asked = [];
      Object.defineProperty(document, 'hidden', { value: true, configurable: true });
      globalThis.fetch = (...request) => asked.push(request) && realFetch(...request);
      await refresh();
      globalThis.fetch = realFetch;
      delete document.hidden;
      return asked.length;
    });
    assert.equal(requests, 0);
    await Promise.all([nextPoll(), page.evaluate(() => document.dispatchEvent(new Event('visibilitychange')))]);
  });

  it('speaks Chinese, turns dark, fits a phone, and remembers', async () => {
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    await press('Light or dark', '#toolbar');
    await press('中文', '#toolbar');
    await see('死信', 'h1');
    await page.setViewportSize({ width: 390, height: 800 });
    await page.reload();
    await see('死信', 'h1');
    assert.notEqual(await background(), light);
    await go('why?q=order-1007');
    await see('其事务未决', '.callout');
    for (const [address] of VIEWS) {
      await go(address);
      assert.match(await page.locator('main').innerText(), /\p{Script=Han}/u);
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 390, address);
    }
  });
});

describe('a cluster with a token', () => {
  runOn(['up', '--ephemeral', '--token', TOKEN]);
  beforeEach(async () => {
    await page.mouse.move(0, 0);
    await go('nowhere');
    await cluster.api('reset', {});
  });

  it('takes the token out of the address, and asks for a missing one', async () => {
    await page.goBack();
    assert.equal(new URL(page.url()).hash, '#/');
    await page.evaluate(() => sessionStorage.clear());
    await go('topics');
    await page.getByLabel('Token').fill('令牌');
    await page.keyboard.press('Enter');
    await page.locator('input:invalid').waitFor();
    await page.getByLabel('Token').fill(TOKEN);
    await page.keyboard.press('Enter');
    await see('Topics', 'h1');
  });

  it('teaches with this cluster’s addresses while it is empty', async () => {
    for (const view of ['overview', 'messages', 'topics', 'clients', 'transactions', 'groups']) {
      await go(view);
      await see(`setNamesrvAddr("${cluster.namesrv}")`, 'pre');
    }
    await page.getByRole('link', { name: 'Python' }).click();
    await see(cluster.grpc, 'pre');
    await go('messages?client=CLI&topic=x|reboot');
    await see('minimq send orders hello', 'pre');
  });

  it('says what is missing', async () => {
    await see('There is no such page');
    await send({});
    await go('topics/ordrs');
    await see(/ordrs.*orders/);
    await go('why?q=unheard-of');
    await see('No such message');
  });

  it('shows hostile bodies, keys, tags, properties and client ids as text', async () => {
    const message = await send({
      body: `${HOSTILE}\u202e\u001b`, tag: HOSTILE, keys: [HOSTILE], properties: { [HOSTILE]: HOSTILE },
    });
    const client = await joinAs(cluster, HOSTILE, `${HOSTILE}2`);
    const why = `why?q=${encodeURIComponent(HOSTILE)}`;
    for (const address of ['messages', why, 'clients', 'groups/billing', 'overview', pathOf(message)]) {
      await go(address);
      await see(HOSTILE);
      assert.equal(await page.locator('main :is(img, script)').count(), 0, address);
    }
    assert.equal(await page.locator('pre').textContent(), `${HOSTILE}\\u202e\\u001b`);
    assert.equal(await page.locator('h1').textContent(), HOSTILE);
    client.destroy();
  });

  it('has a policy that stops markup, inline styles and other origins', async () => {
    const refused = await page.evaluate(() => new Promise((resolve) => {
      const directives = new Set();
      document.addEventListener('securitypolicyviolation', (event) => {
        if (directives.add(event.effectiveDirective).size === 3) resolve([...directives].sort());
      });
      document.createElement('p').setAttribute('style', 'color: red');
      fetch('data:,elsewhere').catch(() => {});
      Promise.resolve().then(() => { document.createElement('p').innerHTML = '<b>'; }).catch(() => {});
    }));
    assert.deepEqual(refused, ['connect-src', 'require-trusted-types-for', 'style-src-attr']);
    // The browser logs violations, which is how every other scenario would notice one.
    await nextPoll();
    assert.ok(problems.splice(0).some((text) => text.includes('Content Security Policy')));
  });

  it('indents JSON without changing it, and dumps and downloads bytes', async () => {
    await go(pathOf(await send({ body: '{"id":9007199254740993,"a":[],"b":["x,\\"}",1.10]}' })));
    assert.equal(await page.locator('pre').textContent(),
      '{\n  "id": 9007199254740993,\n  "a": [],\n  "b": [\n    "x,\\"}",\n    1.10\n  ]\n}');

    const bytes = Buffer.concat([Buffer.from([0xff, 0, 0x68, 0x69]), Buffer.alloc(10_000)]);
    await go(pathOf(await send({ body: { base64: bytes.toString('base64') } })));
    await see(/^0000 {2}ff 00 68 69 .* \.\.hi\./, 'pre');
    await see('This is only the start');
    const [download] = await Promise.all([page.waitForEvent('download'), press('Download')]);
    assert.deepEqual(readFileSync(await download.path()), bytes);
  });

  it('sends, keeps the form when that is refused, and resends', async () => {
    await press('Send', '#toolbar');
    await fill('Topic', 'orders');
    await fill('Body', '你好');
    await fill('Keys', 'a b');
    await fill('Properties, one on each line', 'region=eu=1');
    await fill('Delay', 'soon');
    await press('Send', 'dialog');
    await see('delay', 'dialog [role=alert]');
    await fill('Delay', '');
    await submit('Send');
    await go(pathOf((await cluster.api('messages')).items[0]));
    await see('Nobody subscribes', '.callout');
    await press('Resend');
    await press('Edit and send');
    await submit('Send');
    await cluster.api('wait', { for: 'sent', topic: 'orders', count: 3, timeout: '60s' });
    for (const { body, keys, properties } of (await cluster.api('messages')).items) {
      assert.deepEqual([body, keys, properties.region], ['你好', ['a', 'b'], 'eu=1']);
    }
  });

  it('follows new messages without disturbing typing, a selection or a focused row', async () => {
    await send({ body: 'first', tag: 'paid' });
    await go('messages');
    await page.getByLabel('Tag').fill('paid');
    await page.waitForURL(/tag=paid/);
    await send({ body: 'other', tag: 'new' });
    await send({ body: 'second', tag: 'paid' });
    await see('second', 'tbody');
    await rows(2);
    assert.equal(await page.evaluate(() => document.activeElement.value), 'paid');

    await page.keyboard.press('Escape');
    await page.keyboard.press('j');
    await see('Paused', '.heading');
    await send({ body: 'third', tag: 'paid' });
    await see(/Messages4/, 'nav');
    await rows(2);
    await page.keyboard.press('Escape');
    await rows(3);

    await find('first', 'td code').selectText();
    await see('Paused', '#toolbar');
    assert.equal(await page.evaluate(() => getSelection().toString()), 'first');
    await page.evaluate(() => getSelection().removeAllRanges());
    await page.getByLabel('SQL92 condition').fill('region =');
    await see('sql', '[role=alert]');
  });

  it('reads a search to its end when the cluster answers in parts, and then tails', async () => {
    for (const body of ['needle 1', 'hay', 'needle 2']) await send({ body });
    // As a cluster with very many messages does, each answer stops short.
    const inParts = (route) => route.continue({ url: route.request().url().replace(/&limit=\d+/, '&limit=1') });
    await page.route(/api\/messages\?/, inParts);
    await go('messages?text=needle');
    await see(/needle 2.*needle 1/, 'tbody');
    await send({ body: 'needle 3' });
    await see(/needle 3.*needle 2.*needle 1/, 'tbody');
    await rows(3);
    await page.unrouteAll({ behavior: 'wait' });
  });

  it('works by keyboard alone', async () => {
    await send({ body: 'older', keys: ['k1'] });
    await page.keyboard.press('s');
    await page.locator('dialog').waitFor();
    for (const text of ['orders', 'paid', 'newer']) {
      await page.keyboard.type(text);
      await page.keyboard.press('Tab');
    }
    await page.keyboard.press('Enter');
    await page.locator('dialog').waitFor({ state: 'detached' });
    await page.keyboard.type('gm');
    await rows(2);
    await page.keyboard.type('jjkj\n');
    await see('older', 'pre');
    await page.keyboard.type('/k1\n');
    await see('Why did my message not arrive?', 'h1');
    await see('Nobody subscribes');
    await page.keyboard.press('?');
    await see('Next row', 'dialog');
    await page.keyboard.press('Escape');
    await page.locator('dialog').waitFor({ state: 'detached' });
  });

  it('creates, edits and deletes a topic and a group', async () => {
    await go('topics');
    await press('New topic');
    await fill('Name', 'invoices');
    await fill('Queues on each broker', '3');
    await submit('Save');
    await see('invoices', 'h1');
    await press('Edit');
    await page.getByLabel('Writable').uncheck();
    await submit('Save');
    const [{ queues, readable, writable }] = (await cluster.api('topics/invoices')).brokers;
    assert.deepEqual([queues.length, readable, writable], [3, true, false]);
    await press('Delete');
    await submit('Delete');
    await see('Topics', 'h1');
    assert.equal((await cluster.api('topics?filter=invoices')).total, 0);

    await go('groups');
    await press('New group');
    await fill('Name', 'audit');
    await fill('Retries allowed', '5');
    await submit('Save');
    await see(/Retries allowed5/, '.tile');
    await send({});
    await cluster.api('groups/audit/reset-offsets', { topic: 'orders', to: 'start' });
    await see(/^Lag1$/, '.tile');
    await press('Reset offsets');
    await page.getByLabel('Move to').selectOption('end');
    await submit('Reset');
    await see(/^Lag0$/, '.tile');
    await press('Delete');
    await submit('Delete');
    assert.equal((await cluster.api('groups?filter=audit')).total, 0);
  });

  it('advances the clock, injects a fault and stops a broker', async () => {
    await send({ delay: '2h' });
    await go('timers');
    await press('+1h');
    await see(/in (1h|5\dm)/, 'tbody');
    await press('Skip to the next');
    await see('Nothing is waiting');

    await go('faults');
    await press('Fail the next three sends');
    await submit('Inject');
    const [{ rule }] = await cluster.api('faults');
    assert.deepEqual([rule.on, rule.fault, rule.times], ['send', 'busy', 3]);
    await press('Remove');
    await see('No fault is in force');

    await go('cluster');
    await press('Stop');
    await see(/broker-a.*stopped/, 'tbody tr');
    await see(/orders.*no$/, 'tbody tr');
  });

  it('neither overwrites nor revives, and changes only what was edited', async () => {
    await cluster.api('topics', { name: 'wide', queues: 16 });
    await go('topics');
    await press('New topic');
    await fill('Name', 'wide');
    await press('Save', 'dialog');
    await see('wide exists already', 'dialog');
    assert.equal((await cluster.api('topics/wide')).queues, 16);

    await cluster.api('groups', { name: 'audit' });
    await go('groups/audit');
    await press('Edit');
    await cluster.api('groups', { name: 'audit', fifo: true });
    await fill('Retries allowed', '5');
    await submit('Save');
    const { fifo, max_retries: retries } = await cluster.api('groups/audit');
    assert.deepEqual([fifo, retries], [true, 5]);

    await go('topics/wide');
    await press('Edit');
    await cluster.api('reset', {});
    await press('Save', 'dialog');
    await see('wide has been deleted meanwhile', 'dialog');
    assert.equal((await cluster.api('topics?filter=wide')).total, 0);
  });

  it('says what fewer queues, new offsets and a reset would do', async () => {
    for (const queue of [0, 2, 3]) await send({ queue });
    await go('topics/orders');
    await press('Edit');
    await fill('Queues on each broker', '2');
    await press('Save', 'dialog');
    await see('would go: 2.', 'dialog');
    assert.equal((await cluster.api('topics/orders')).queues, 4);

    await cluster.api('groups', { name: 'audit' });
    await cluster.api('groups/audit/reset-offsets', { topic: 'orders', to: 'start' });
    await go('groups/audit');
    await press('Reset offsets');
    await see('will be 3.', 'dialog');
    await fill('Time', '2099-01-01T00:00');
    await see('will be 0.', 'dialog');
    await submit('Reset');
    assert.equal((await cluster.api('groups/audit')).lag, 0);

    await go('cluster');
    await press('Reset');
    await see(/Topics and groups go too.*Messages3.*orders.*audit/, 'dialog');
  });

  it('changes nothing but the tag when only that is edited', async () => {
    const properties = { TIMER_NAME: 'x', __tenant: 'eu', note: 'two\r\nlines=2' };
    const original = await send({ body: 'a\r\nb\rc\n\0', properties });
    await go(pathOf(original));
    await press('Edit and send');
    await fill('Tag', 'again');
    await submit('Send');
    const [copy] = (await cluster.api('messages?tag=again')).items;
    assert.equal(copy.body, original.body);
    assert.deepEqual({ ...copy.properties, TAGS: null, UNIQ_KEY: null }, { ...original.properties, TAGS: null, UNIQ_KEY: null });
  });

  it('acts once on a double click', async () => {
    await go(pathOf(await send({})));
    await page.getByRole('button', { name: 'Resend' }).dblclick();
    await see('Sent to orders', '.toast');
    await nextPoll();
    assert.equal((await cluster.api('messages')).items.length, 2);
  });

  it('keeps a form through bad input, and opens no other message than a link names', async () => {
    await go(`${pathOf(await send({}))}?id=ANOTHER`);
    await see('no longer stored here');
    await go('why?q=42&group=a%20b');
    await see('group', '[role=alert]');
    await page.getByLabel('Group (optional)').waitFor();
    await go('messages?topic=ordrs');
    await see('No message is in a topic called “ordrs”');
    await page.getByLabel('Topic').press('Escape');
    assert.equal(await page.getByLabel('Topic').inputValue(), 'ordrs');
  });

  it('says why a fault may never strike, and keeps one that has ended', async () => {
    await cluster.api('groups', { name: 'audit' });
    for (const fault of [{ topic: 'ordrs' }, { group: 'audit' }, { on: 'ack' }, { on: 'ack', times: 1 }]) {
      await cluster.api('faults', { on: 'send', fault: 'busy', ...fault });
    }
    await go('faults');
    await see(/no topic ordrs.*audit is a consumer group.*An earlier fault takes/, 'tbody');
    await cluster.api('reset', {});
    await see('Used up or cleared', 'tbody');
    await press('Clear all');
    await see('No fault is in force');
  });

  it('does not call a suspended cluster live', async () => {
    await go('messages');
    cluster.signal('SIGSTOP');
    try {
      await see('Disconnected', '#toolbar');
      assert.equal(await page.locator('.dot.live').isVisible(), false);
    } finally {
      cluster.signal('SIGCONT');
    }
    await page.locator('.dot.live').waitFor();
  });

  it('replays a dropped file, and links the messages of one trace', async () => {
    const entry = (topic, span) => ({ topic, body: span, properties: { traceparent: `00-${'a'.repeat(32)}-${span}-01` } });
    const file = JSON.stringify([entry('cause', 'first'), entry('effect', 'second')]);
    const dataTransfer = await page.evaluateHandle((text) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([text], 'recording.json'));
      return transfer;
    }, file);
    await page.dispatchEvent('main', 'drop', { dataTransfer });
    await submit('Send');
    await see('Sent to cause, effect: 2', '.toast');
    await go(pathOf((await cluster.api('messages?topic=effect')).items[0]));
    await see(/In the same trace.*cause.*first.*effect.*second/, '.card');
  });

  it('shows what chaos has done, and how many lite topics there are', async () => {
    await send({ topic: 'chats', lite_topic: 'ann' });
    await go('topics/chats');
    await see('Lite topics: 1', '.heading');
    await page.route('**/api/chaos', (route) => route.fulfill({ json: { events: [{ story: '42 was delivered twice', cure: '' }] } }));
    await go('faults');
    await see('42 was delivered twice', 'tbody');
    await page.unroute('**/api/chaos');
  });

  it('draws only a page of a thousand topics', async () => {
    const topics = Array.from({ length: 1000 }, (_, index) => ({ name: `topic-${1000 + index}`, queues: 1 }));
    await cluster.api('seed', { topics });
    await go('overview');
    assert.equal(await page.locator('.boxes.topics .box').count(), 8);
    await go('topics?filter=topic-');
    await rows(50);
    await page.getByRole('link', { name: 'Next page' }).click();
    await see('topic-1099', 'tbody');
    await page.getByLabel('Filter by name').fill('1999');
    await rows(1);
  });

  it('keeps what it shows when the cluster stops', async () => {
    await go('cluster');
    await cluster.stop();
    await see('Disconnected', '#toolbar');
    await see('broker-a');
  });
});
