// Messages that a group gave up on.

import { post } from '../api.js';
import { number } from '../format.js';
import { t } from '../i18n.js';
import { ask, field } from '../parts/dialog.js';
import { COLUMNS, Feed } from '../parts/feed.js';
import { namesOf } from '../parts/send.js';
import { button, empty, heading, link, toast } from '../parts/ui.js';

/** @param {string | null} group @param {string} [id] Without one, all of the group's. */
async function resend(group, id) {
  /** @type {{ count: number }} */
  const { count } = await post('dead-letters/resend', { group, id });
  toast(t('Given to {group} again: {count}', { group: group ?? '', count: number(count) }));
}

/** @param {string | undefined} group */
async function resendAll(group) {
  const input = field(t('Group'), { name: 'group', value: group, required: true }, await namesOf('groups'));
  ask(t('Resend all of a group’s dead letters'), t('Resend'), input, (form) => resend(form.group));
}

/** @type {View} */
export function deadLetters(route) {
  const feed = new Feed('dead-letters', route);
  return async ({ totals }) => {
    await feed.load();
    const lesson = empty(t('No dead letters'),
      t('A message ends here when a group has failed it on every retry. Advance the clock to get there sooner.'));
    return [
      heading(t('Dead letters'), t('Resending gives one to its own group again, and to no other.'),
        totals.dead_letters > 0 && button(t('Resend all…'), () => resendAll(route.query.group))),
      feed.draw([
        COLUMNS.stored(),
        [t('Group'), (it) => it.group && link('groups', it.group), 'name'],
        [t('Topic'), (it) => link('topics', it.original_topic), 'name'],
        COLUMNS.keys(),
        COLUMNS.body(),
        ['', (it) => button(t('Resend'), () => resend(it.group, it.id), 'small')],
      ], lesson),
    ];
  };
}
