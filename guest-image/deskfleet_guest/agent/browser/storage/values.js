// IndexedDB's values as JSON and back. What JSON lacks is written {"$": TYPE, "v": CONTENT}.

class NotCopyable extends Error {}

const toBase64 = (bytes) => {
  let text = "";
  for (let at = 0; at < bytes.length; at += 8192) {
    text += String.fromCharCode(...bytes.subarray(at, at + 8192));
  }
  return btoa(text);
};

const fromBase64 = (text) => {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  return bytes.buffer;
};

async function inTurn(items, convert) {
  const results = [];
  for (const item of items) results.push(await convert(item));
  return results;
}

async function encodeValue(value, enclosing = []) {
  const tagged = (type, content) => ({ $: type, v: content });
  if (value === undefined) return tagged("undefined", null);
  if (typeof value === "bigint") return tagged("BigInt", String(value));
  if (Object.is(value, -0)) return tagged("Number", "-0");
  if (typeof value === "number" && !Number.isFinite(value)) return tagged("Number", String(value));
  if (value === null || typeof value !== "object") return value;
  if (enclosing.includes(value)) throw new NotCopyable("value");
  const encode = (inner) => encodeValue(inner, [...enclosing, value]);
  const type = Object.prototype.toString.call(value).slice(8, -1);
  if (ArrayBuffer.isView(value)) {
    const bytes = new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
    return tagged("View", [type, toBase64(bytes)]);
  }
  switch (type) {
    case "Array":
      return inTurn(value, encode);
    case "Object": {
      const entries = await inTurn(Object.entries(value), async ([k, v]) => [k, await encode(v)]);
      return "$" in value ? tagged(type, entries) : Object.fromEntries(entries);
    }
    case "Map":
    case "Set":
      return tagged(type, await inTurn(value, encode));
    case "Date":
      return tagged(type, await encode(value.getTime()));
    case "RegExp":
      return tagged(type, [value.source, value.flags]);
    case "Boolean":
    case "Number":
    case "String":
    case "BigInt":
      return tagged("Boxed", await encode(value.valueOf()));
    case "Error":
      return tagged(type, [value.name, value.message]);
    case "ArrayBuffer":
      return tagged(type, toBase64(new Uint8Array(value)));
    case "Blob":
    case "File": {
      const content = toBase64(new Uint8Array(await value.arrayBuffer()));
      return tagged(type, [content, value.type, value.name, value.lastModified]);
    }
    case "CryptoKey": {
      if (!value.extractable) throw new NotCopyable("key");
      const key = await crypto.subtle.exportKey("jwk", value);
      return tagged(type, [key, await encode(value.algorithm), value.usages]);
    }
    default:
      throw new NotCopyable("value");
  }
}

const DECODERS = {
  undefined: () => undefined,
  BigInt: (text) => BigInt(text),
  Number: (text) => Number(text),
  Boxed: (value) => Object(value),
  Object: (entries) => Object.fromEntries(entries),
  Map: (entries) => new Map(entries),
  Set: (items) => new Set(items),
  Date: (time) => new Date(time),
  RegExp: ([source, flags]) => new RegExp(source, flags),
  Error: ([name, message]) => new (globalThis[name] ?? Error)(message),
  ArrayBuffer: fromBase64,
  View: ([type, content]) => new globalThis[type](fromBase64(content)),
  Blob: ([content, type]) => new Blob([fromBase64(content)], { type }),
  File: ([content, type, name, lastModified]) =>
    new File([fromBase64(content)], name, { type, lastModified }),
  CryptoKey: ([key, algorithm, usages]) =>
    crypto.subtle.importKey("jwk", key, algorithm, true, usages),
};

async function decodeValue(json) {
  if (json === null || typeof json !== "object") return json;
  if (Array.isArray(json)) return inTurn(json, decodeValue);
  if ("$" in json) return DECODERS[json.$](await decodeValue(json.v));
  const decodeEntry = async ([key, value]) => [key, await decodeValue(value)];
  return Object.fromEntries(await inTurn(Object.entries(json), decodeEntry));
}
