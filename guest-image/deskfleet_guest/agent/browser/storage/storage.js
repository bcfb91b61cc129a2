// Reads and restores the localStorage, sessionStorage and IndexedDB of this page's origin.

const RECORDS_AT_ONCE = 100;

const resultOf = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

// Object.entries would miss a key such as "length".
const itemsOf = (storage) =>
  Object.fromEntries(
    Array.from({ length: storage.length }, (_, index) => storage.key(index)).map((key) => [
      key,
      storage.getItem(key),
    ]),
  );

async function readStorage(maxSize) {
  const databases = [];
  const skipped = [];
  for (const { name } of await indexedDB.databases()) {
    const reasons = new Set();
    try {
      databases.push(await readDatabase(name, { left: maxSize }, reasons));
    } catch (error) {
      reasons.add(error instanceof NotCopyable ? error.message : "unreadable");
    }
    for (const reason of reasons) skipped.push([name, reason]);
  }
  const [local, session] = [localStorage, sessionStorage].map(itemsOf);
  return JSON.stringify({ local, session, databases, skipped });
}

async function readDatabase(name, room, reasons) {
  const database = await resultOf(indexedDB.open(name));
  try {
    const stores = await inTurn(database.objectStoreNames, async (storeName) => {
      const open = (mode) => database.transaction(storeName, mode).objectStore(storeName);
      const store = open();
      const indexes = Array.from(store.indexNames, (each) => store.index(each));
      return {
        name: storeName,
        key_path: store.keyPath,
        indexes: indexes.map(({ name, keyPath, unique, multiEntry }) => ({
          name,
          key_path: keyPath,
          unique,
          multi_entry: multiEntry,
        })),
        next_key: store.autoIncrement ? await nextKey(open("readwrite")) : null,
        records: await readRecords(open, room, reasons),
      };
    });
    return { name, version: database.version, stores };
  } finally {
    database.close();
  }
}

// Only adding a record shows the next key. The abort takes both back.
async function nextKey(store) {
  const key = await resultOf(store.add({}));
  store.transaction.abort();
  return key;
}

async function readRecords(open, room, reasons) {
  const records = [];
  for (let range = null; ; ) {
    const store = open();
    const requests = [store.getAllKeys(range, RECORDS_AT_ONCE), store.getAll(range, RECORDS_AT_ONCE)];
    const [keys, values] = await Promise.all(requests.map(resultOf));
    for (const [index, key] of keys.entries()) {
      if (values[index] instanceof Blob && values[index].size > room.left) {
        throw new NotCopyable("size");
      }
      try {
        records.push(JSON.stringify(await encodeValue([key, values[index]])));
        room.left -= records.at(-1).length;
      } catch (error) {
        reasons.add(error instanceof NotCopyable ? error.message : "value");
      }
      if (room.left < 0) throw new NotCopyable("size");
    }
    if (keys.length < RECORDS_AT_ONCE) return `[${records.join(",")}]`;
    range = IDBKeyRange.lowerBound(keys.at(-1), true);
  }
}

// Returns the name of an error, or "". Its message could quote a value.
async function restoreStorage({ local, session, databases }) {
  try {
    for (const [key, value] of Object.entries(local)) localStorage.setItem(key, value);
    for (const [key, value] of Object.entries(session)) sessionStorage.setItem(key, value);
    await Promise.all(databases.map(restoreDatabase));
    return "";
  } catch (error) {
    return error?.name ?? "Error";
  }
}

async function restoreDatabase({ name, version, stores }) {
  const records = await inTurn(stores, (store) => decodeValue(JSON.parse(store.records)));
  const request = indexedDB.open(name, version);
  request.onupgradeneeded = () =>
    stores.forEach((store, index) => createStore(request.result, store, records[index]));
  (await resultOf(request)).close();
}

function createStore(database, { name, key_path: keyPath, next_key: next, indexes }, records) {
  const store = database.createObjectStore(name, { keyPath, autoIncrement: next !== null });
  const put = (key, value) => (keyPath === null ? store.put(value, key) : store.put(value));
  if (next > 1) {
    // Only a record with the key before it sets the next key.
    const path = keyPath?.split(".") ?? [];
    put(next - 1, path.reduceRight((inner, part) => ({ [part]: inner }), next - 1));
    store.delete(next - 1);
  }
  for (const { name, key_path, unique, multi_entry } of indexes) {
    store.createIndex(name, key_path, { unique, multiEntry: multi_entry });
  }
  for (const [key, value] of records) put(key, value);
}
