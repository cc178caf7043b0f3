// Half messages, whose producers have neither committed nor rolled back.

import { countdown } from '../format.js';
import { t } from '../i18n.js';
import { COLUMNS, Feed } from '../parts/feed.js';
import { snippet } from '../parts/snippet.js';
import { empty, heading, link } from '../parts/ui.js';

/** @type {View} */
export function transactions(route) {
  const feed = new Feed('transactions', route);
  return async (status) => {
    await feed.load();
    const lesson = empty(t('No transaction is open'), t('A half message waits here until its producer decides.'),
      snippet('transact', status, { topic: route.query.topic }));
    return [
      heading(t('Transactions'), t('Consumers see none of these until the producer commits.')),
      feed.draw([
        COLUMNS.stored(),
        [t('Topic'), (it) => link('topics', it.original_topic), 'name'],
        [t('Producer group'), (it) => it.properties.PGROUP, 'name'],
        COLUMNS.keys(),
        COLUMNS.body(),
        [t('Checks'), (it) => it.checks, 'number'],
        [t('Next check'), (it) => it.due_at && countdown(it.due_at), 'number'],
      ], lesson),
    ];
  };
}
