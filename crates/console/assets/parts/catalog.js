// What the lists of topics and of groups have in common.

import { get } from '../api.js';
import { h } from '../dom.js';
import { number } from '../format.js';
import { t } from '../i18n.js';
import { PAGE_SIZE, empty, filters, pager, table } from './ui.js';

/**
 * @template {{ name: string }} T
 * @param {'topics' | 'groups'} kind @param {Route} route
 * @param {import('./ui.js').Column<T>[]} columns @param {Child} lesson For a cluster without any.
 */
export async function catalog(kind, { query }, columns, lesson) {
  const { filter, system, cursor } = query;
  /** @type {Page<T>} */
  const page = await get(kind, { filter, system: Boolean(system), cursor, limit: PAGE_SIZE });
  const none = filter ? empty(t('No name contains “{filter}”', { filter })) : lesson;
  return h('section.card',
    filters([['filter', t('Filter by name')], ['system', t('Show RocketMQ’s own'), 'checkbox']]),
    page.items.length > 0 ? table(page.items, (it) => it.name, columns) : none,
    pager(page.next, t('{count} in all', { count: number(page.total ?? 0) })));
}
