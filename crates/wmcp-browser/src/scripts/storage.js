// Reads web storage and IndexedDB, and exports and restores them in Playwright's format.

/**
 * @typedef {{ key?: any, keyEncoded?: any, value?: any, valueEncoded?: any }} StoredRecord
 * @typedef {{ keyPath?: string, keyPathArray?: string[] }} KeyPath
 * @typedef {KeyPath & { name: string, unique: boolean, multiEntry: boolean }} StoredIndex
 * @typedef {KeyPath & { name: string, autoIncrement: boolean, indexes: StoredIndex[], records: StoredRecord[], tooLarge?: boolean, text?: string }} Store
 * @typedef {{ name: string, version: number, stores: Store[] }} Database
 * @typedef {{ name: string, value: string }} Entry
 * @typedef {{ localStorage?: Entry[], sessionStorage?: Entry[], indexedDB?: Database[] }} OriginState
 */

const MAX_RECORDS = 50_000;
/** Longer JSON is sent as text, which wmcp never parses whole. `large/mod.rs` has the same limit. */
const LARGE_LENGTH = 256 << 10;
const DISK_IMAGE_BYTES = 1_000_000;
const DATABASE_DEADLINE_MS = 6000;
// Taken before they are wrapped, so reading is not counted as the page's work.
const openDatabase = IDBFactory.prototype.open;
const openTransaction = IDBDatabase.prototype.transaction;
const setStorageItem = Storage.prototype.setItem;

/** The latest read of the databases, until the page begins to write to one. @type {Promise<Database[] | null> | null} */
let keptDatabases = null;
const forgetDatabases = () => void (keptDatabases = null);
/**
 * The records of each store of files that the page writes to, by key, unless it has written them since.
 * Such a store is a disk image with one owner, and takes long to read.
 * @type {Map<string, Map<string, StoredRecord>>}
 */
const keptFiles = new Map();
/** The stores that this document has written to. @type {Set<string>} */
const ownStores = new Set();
const keyText = (/** @type {unknown} */ key) => native.stringify(plainData(key));
const storeName = (/** @type {IDBObjectStore} */ store) => `indexedDB:${store.transaction.db.name}/${store.name}`;

/**
 * @param {IDBObjectStore} store
 * @param {IDBRequest} write Its result is the record's key, if it leaves one.
 */
function noteWrite(store, write) {
  const name = storeName(store);
  ownStores.add(name);
  markStore(name);
  write.addEventListener("success", () => keptFiles.get(name)?.delete(keyText(write.result)));
}

function readWebStorage() {
  /** @type {Map<string, string>} */
  const entries = new Map();
  for (const area of /** @type {const} */ (["localStorage", "sessionStorage"])) {
    try {
      const storage = window[area];
      for (let index = 0; index < storage.length; index++) {
        const key = storage.key(index) ?? "";
        entries.set(`${area}:${key}`, storage.getItem(key) ?? "");
      }
    } catch {
      // A document with an opaque origin has no storage.
    }
  }
  return entries;
}

/**
 * @template T
 * @param {IDBRequest<T>} request
 * @returns {Promise<T>}
 */
function resultOf(request) {
  return new native.Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

/** @param {string | string[] | null} path */
const keyPathOf = (path) => (Array.isArray(path) ? { keyPathArray: path } : { keyPath: path ?? undefined });

/**
 * A structured-clone value as JSON can hold it.
 * @param {any} value
 * @returns {any}
 */
function plainData(value, depth = 0) {
  if (typeof value === "bigint") return String(value);
  if (value === null || typeof value !== "object") return value;
  if (depth > 20) return "…";
  if (value instanceof Date) return value.toJSON();
  if (value instanceof Blob) return `${value.size} bytes`;
  if (value instanceof ArrayBuffer || ArrayBuffer.isView(value)) return describeBytes(value);
  if (Array.isArray(value) || value instanceof Map || value instanceof Set) {
    return [...value].map((item) => plainData(item, depth + 1));
  }
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, plainData(item, depth + 1)]));
}

/**
 * @param {IDBObjectStore} store
 * @param {number} [limit] A store with this many records is marked, and given with none. A large one is given as text.
 * @returns {Promise<Store>}
 */
async function readStore(store, limit) {
  const indexes = [...store.indexNames].map((name) => {
    const { keyPath, unique, multiEntry } = store.index(name);
    return { name, unique, multiEntry, ...keyPathOf(keyPath) };
  });
  const described = { name: store.name, autoIncrement: store.autoIncrement, ...keyPathOf(store.keyPath), indexes };
  const keys = await resultOf(store.getAllKeys(null, limit));
  if (keys.length === limit) return { ...described, records: [], tooLarge: true };
  const records = await readRecords(store, keys);
  const text = limit === undefined ? "" : native.stringify(wholeOf(store, records));
  return text.length > LARGE_LENGTH ? { ...described, records: [], text } : { ...described, records };
}

/**
 * The values of a store as one: by key where the keys are names, and otherwise as a list.
 * @param {IDBObjectStore} store
 * @param {StoredRecord[]} records
 */
function wholeOf(store, records) {
  const hasNames = store.keyPath === null && records.every(({ key }) => typeof key === "string");
  return hasNames
    ? Object.fromEntries(records.map(({ key, value }) => [key, value]))
    : records.map(({ value }) => value);
}

/**
 * @param {IDBObjectStore} store
 * @param {IDBValidKey[]} keys All that it has.
 * @returns {Promise<StoredRecord[]>}
 */
async function readRecords(store, keys) {
  const name = storeName(store);
  const record = (/** @type {unknown} */ value, /** @type {number} */ at) => ({
    key: plainData(keys[at]),
    value: plainData(value),
  });
  const kept = keptFiles.get(name);
  const records = kept
    ? await native.Promise.all(
        keys.map(async (key, at) => kept.get(keyText(key)) ?? record(await resultOf(store.get(key)), at)),
      )
    : (await resultOf(store.getAll())).map(record);
  if (kept || (ownStores.has(name) && bytesIn(records) > DISK_IMAGE_BYTES)) {
    keptFiles.set(name, new Map(keys.map((key, at) => [keyText(key), records[at]])));
  }
  return records;
}

/** @param {StoredRecord[]} records */
function bytesIn(records) {
  const sizes = [...native.stringify(records).matchAll(/"(\d+) bytes #/g)];
  return sizes.reduce((sum, [, size]) => sum + Number(size), 0);
}

/**
 * @param {number} [limit] Of each store's records.
 * @returns {Promise<Database[] | null>} Null when a database stays locked.
 */
function readDatabases(limit) {
  const readAll = async () => {
    const found = [];
    for (const { name } of window.origin === "null" ? [] : await indexedDB.databases()) {
      const database = await resultOf(openDatabase.call(indexedDB, name ?? ""));
      try {
        const names = [...database.objectStoreNames];
        const stores = names.map((store) => readStore(openTransaction.call(database, store).objectStore(store), limit));
        found.push({ name: database.name, version: database.version, stores: await native.Promise.all(stores) });
      } finally {
        database.close();
      }
    }
    return found;
  };
  const read = readAll().catch((error) => (error?.name === "SecurityError" ? [] : null));
  return native.Promise.race([read, pause(DATABASE_DEADLINE_MS).then(() => null)]);
}

/** A database that holds files takes long to read. A read waits for the writes that began before it. */
async function currentDatabases() {
  if (!isOnlyWriter()) forgetDatabases();
  const databases = await (keptDatabases ??= readDatabases(MAX_RECORDS));
  if (databases === null) forgetDatabases();
  return databases;
}

/**
 * Playwright's format has no session storage, so that is left out while it is empty.
 * @param {boolean} withDatabases
 * @returns {Promise<OriginState>}
 */
async function exportOrigin(withDatabases) {
  const entries = (/** @type {Storage} */ area) => Object.entries(area).map(([name, value]) => ({ name, value }));
  return {
    localStorage: entries(localStorage),
    ...(sessionStorage.length > 0 && { sessionStorage: entries(sessionStorage) }),
    indexedDB: (withDatabases && (await readDatabases())) || [],
  };
}

/**
 * Gives a function that creates the store. Its records are decoded now, since an error in an upgrade has no message.
 * @param {Store} saved
 */
function storeRestorer(saved) {
  const keyPath = saved.keyPathArray ?? saved.keyPath;
  const records = (saved.records ?? []).map((record) => ({
    key: keyPath ? undefined : (record.key ?? decodeValue(record.keyEncoded)),
    value: "value" in record ? record.value : decodeValue(record.valueEncoded),
  }));
  return (/** @type {IDBDatabase} */ database) => {
    const store = database.createObjectStore(saved.name, { keyPath, autoIncrement: saved.autoIncrement });
    for (const index of saved.indexes ?? [])
      store.createIndex(index.name, index.keyPathArray ?? index.keyPath ?? "", index);
    for (const { key, value } of records) store.put(value, key);
  };
}

/** @param {OriginState} state */
async function restoreOrigin(state) {
  for (const { name, value } of state.localStorage ?? []) setStorageItem.call(localStorage, name, value);
  for (const { name, value } of state.sessionStorage ?? []) setStorageItem.call(sessionStorage, name, value);
  forgetDatabases();
  for (const saved of state.indexedDB ?? []) {
    const restorers = saved.stores.map(storeRestorer);
    const request = openDatabase.call(indexedDB, saved.name, saved.version);
    request.onupgradeneeded = () => restorers.forEach((restore) => restore(request.result));
    (await resultOf(request)).close();
  }
}
