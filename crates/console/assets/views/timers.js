// What waits for its time, and the clock that can bring that nearer.

import { get, post } from '../api.js';
import { countdown, number, span } from '../format.js';
import { t } from '../i18n.js';
import { ask, field } from '../parts/dialog.js';
import { COLUMNS, Feed } from '../parts/feed.js';
import { button, empty, heading, nothing, tiles, toast } from '../parts/ui.js';

const JUMPS_MS = [10_000, 60_000, 3_600_000];

/** @param {string} by */
async function advance(by) {
  /** @type {{ advanced_ms: number }} */
  const outcome = await post('clock/advance', { by });
  toast(t('Skipped {span}.', { span: span(outcome.advanced_ms) }));
}

async function skipToNext() {
  /** @type {Status} */
  const { clock } = await get('status');
  if (clock.next_due_at) await advance(`${Math.max(1, clock.next_due_at - clock.now)}ms`);
}

function askHowFar() {
  const input = field(t('Duration'), { name: 'by', placeholder: '90s, 2h, 1d', required: true });
  ask(t('Advance the clock'), t('Advance'), input, ({ by }) => advance(by));
}

/** @type {View} */
export function timers(route) {
  const feed = new Feed('timers', route);
  return async ({ clock, totals }) => {
    await feed.load();
    const { stored, topic, keys, body } = COLUMNS;
    const lesson = empty(t('Nothing is waiting'),
      t('Delayed messages and retries wait here. Try `minimq send orders hello --delay 2h`.'));
    return [
      heading(t('Timers and clock'), t('Advancing the clock brings delays, retries and transaction checks nearer.'),
        JUMPS_MS.map((millis) => button(`+${span(millis)}`, () => advance(`${millis}ms`))),
        button(t('Advance…'), askHowFar),
        clock.next_due_at && button(t('Skip to the next'), skipToNext, 'primary')),
      tiles([
        [t('Waiting'), number(totals.timers)],
        [t('Next due'), clock.next_due_at ? countdown(clock.next_due_at) : nothing()],
        [t('Skipped so far'), span(clock.advanced_ms)],
        [t('Speed'), `${clock.time_scale}×`],
      ]),
      feed.draw([stored(), [t('Due'), (it) => it.due_at && countdown(it.due_at)], topic(), keys(), body()], lesson),
    ];
  };
}
