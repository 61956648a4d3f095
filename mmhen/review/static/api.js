// Talks to the server. A change waits in the browser's storage until the server has written it to disk.

const RETRY_MS = 1500;
const KEPT_MS = 7 * 86_400_000;

/** Fires "change" when one of its fields has changed. */
export const connection = Object.assign(new EventTarget(), {
  /** The number of changes that are not yet saved. */
  waiting: 0,
  /** Why the oldest of them could not be saved, or null. */
  obstacle: null,
  /** "gone" if the server does not answer, "replaced" if another has taken its port, or null. */
  lost: null,
});

function update(fields) {
  if (Object.entries(fields).every(([name, value]) => connection[name] === value)) return;
  Object.assign(connection, fields);
  connection.dispatchEvent(new Event("change"));
}

/** Resolves to the response. A failure is an Error with `code` and `status`, or with `offline`. */
export async function send(url, body, signal) {
  const sent = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(url, body === undefined ? { signal } : sent).catch((error) => {
    if (error.name === "AbortError") throw error;
  });
  update({ lost: !response ? "gone" : response.status === 403 ? "replaced" : null });
  if (connection.lost) throw Object.assign(new Error("The page's server does not answer."), { offline: true });
  if (response.ok) return response;
  const { error, code } = await response.json().catch(() => ({ error: response.statusText }));
  throw Object.assign(new Error(error), { code, status: response.status });
}

export async function request(url, body) {
  return (await send(url, body)).json();
}

/** The browser may have no storage, or a full one. The change then waits in this tab alone. */
function stored(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

let prefix = "";
let serial = 0;
let last = Promise.resolve();

/** Send a change after the earlier ones. It is tried again until the server has saved or refused it. */
export function save(url, body = null) {
  const key = `${prefix}${Date.now()}:${String(serial++).padStart(9, "0")}:${Math.random()}`;
  const kept = stored((storage) => storage.setItem(key, JSON.stringify({ url, body })) ?? true);
  // A copy, since the caller may change the body while it waits.
  return enqueue(kept && key, url, structuredClone(body));
}

function enqueue(key, url, body) {
  update({ waiting: connection.waiting + 1 });
  const done = last
    .then(() => deliver(key, url, body))
    .finally(() => {
      stored((storage) => storage.removeItem(key));
      update({ waiting: connection.waiting - 1, obstacle: null });
    });
  last = done.catch(() => {});
  return done;
}

async function deliver(key, url, body) {
  // A tab that was opened later may have delivered it, and may have changed the same thing since.
  while (!key || stored((storage) => storage.getItem(key))) {
    try {
      return await request(url, body);
    } catch (error) {
      if (!error.offline && error.status !== 503) throw error;
      update({ obstacle: error.message });
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }
  throw new Error("Another tab has saved this change. Reload this page to see it.");
}

/** Send the changes that a closed tab or a stopped server left unsaved. Returns a promise for each. */
export function recover(studyId) {
  prefix = `unsaved:${studyId}:`;
  const keys = (stored(Object.keys) ?? []).filter((key) => key.startsWith(prefix)).sort();
  return keys.flatMap((key) => {
    const change = stored((storage) => JSON.parse(storage.getItem(key)));
    const ageMs = Date.now() - parseInt(key.slice(prefix.length));
    if (change && ageMs < KEPT_MS) return [enqueue(key, change.url, change.body)];
    stored((storage) => storage.removeItem(key));
    return [];
  });
}

/** Resolves when every change so far is saved or refused. */
export function settled() {
  return last;
}
