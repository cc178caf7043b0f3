// The address after `#` says all that is on screen, so that every view and filter has a link.

/** @param {Query} query Empty values are left out. */
export function queryString(query) {
  const given = Object.entries(query).filter(([, it]) => it != null && it !== '' && it !== false);
  const text = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return text && `?${text}`;
}

/** @param {(string | number)[]} segments The view, and its path. @param {Query} query */
export function href(segments, query = {}) {
  return `#/${segments.map(encodeURIComponent).join('/')}${queryString(query)}`;
}

/** The present address, with some of its query changed. @param {Query} changes */
export function hrefWith(changes) {
  const { view, path, query } = currentRoute();
  return href([view, ...path], { ...query, ...changes });
}

/** @returns {Route} */
export function currentRoute() {
  const [path, ...query] = location.hash.replace(/^#\/?/, '').split('?');
  const [view = 'overview', ...rest] = path.split('/').filter(Boolean).map(decode);
  return { view, path: rest, query: Object.fromEntries(new URLSearchParams(query.join('?'))) };
}

/** Takes a stray `%` as it is, since people type addresses too. @param {string} text */
export function decode(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
