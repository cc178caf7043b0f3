// Keeps the page fresh: one round at a time, and none while the tab is hidden.

const INTERVAL_MS = 1000;
/** A cluster that is slow to answer is asked less often. */
const REST_PER_WORK = 4;
const LONGEST_REST_MS = 5000;

/** @typedef {(isCurrent: () => boolean) => Promise<void>} Round */

/** @type {Round} */
let round = async () => {};
let latest = 0;
let timer = 0;
let isHurried = false;

/** Repeats `next`, in place of what was repeated before. @param {Round} next */
export function poll(next) {
  round = next;
  refresh();
}

/** Starts a round now. One that is under way is no longer current. */
export async function refresh() {
  const id = ++latest;
  const started = performance.now();
  clearTimeout(timer);
  if (document.hidden) return;
  await round(() => id === latest);
  if (id !== latest) return;
  const rest = Math.max(INTERVAL_MS, REST_PER_WORK * (performance.now() - started));
  timer = setTimeout(tick, isHurried ? 0 : Math.min(rest, LONGEST_REST_MS));
  isHurried = false;
}

/** Lets the next round follow this one without a rest. */
export function hurry() {
  isHurried = true;
}

const isSelecting = () => getSelection()?.isCollapsed === false;

/** Text that is being selected holds still. */
function tick() {
  if (isSelecting()) timer = setTimeout(tick, INTERVAL_MS);
  else refresh();
}

document.addEventListener('visibilitychange', () => {
  clearTimeout(timer);
  tick();
});
document.addEventListener('selectionchange', () => {
  document.body.classList.toggle('selecting', isSelecting());
});
