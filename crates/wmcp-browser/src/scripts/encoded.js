// Decodes the values that Playwright cannot write as plain JSON in a saved state.

/** @type {Record<string, any>} */
const TYPED_ARRAYS = {
  i8: Int8Array,
  ui8: Uint8Array,
  ui8c: Uint8ClampedArray,
  i16: Int16Array,
  ui16: Uint16Array,
  i32: Int32Array,
  ui32: Uint32Array,
  f32: Float32Array,
  f64: Float64Array,
  bi64: BigInt64Array,
  bui64: BigUint64Array,
};

/** @param {string} base64 */
const bufferOf = (base64) => Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0)).buffer;

/** By the one field of their encoded form. @type {Record<string, (content: any) => unknown>} */
const LEAF_DECODERS = {
  v: (word) => (word === "undefined" ? undefined : word === "null" ? null : Number(word)),
  d: (time) => new Date(time),
  bi: (digits) => BigInt(digits),
  r: ({ p, f }) => new RegExp(p, f),
  e: ({ m, n, s }) => Object.assign(new Error(m), { name: n, stack: s }),
  ta: ({ k, b }) => new TYPED_ARRAYS[k](bufferOf(b)),
  ab: ({ b }) => bufferOf(b),
};

/**
 * A container is `["a", ...items]`, `["s", ...items]`, or `["o", key, value, ...]` and the same with `m`.
 * Earlier versions of Playwright write `{a: items, id}` and `{o: [{k, v}], id}`.
 * @param {any} encoded
 * @param {Map<number, unknown>} containers Those met so far, by the number that a `{ref}` has for them.
 * @returns {any}
 */
function decodeValue(encoded, containers = new Map()) {
  if (encoded === null || typeof encoded !== "object") return encoded;
  if ("ref" in encoded) return containers.get(encoded.ref);
  const leaf = Object.keys(LEAF_DECODERS).find((field) => field in encoded);
  if (leaf) return LEAF_DECODERS[leaf](encoded[leaf]);

  const [tag, ...members] = inListForm(encoded);
  /** @type {any} */
  const container = { a: [], s: new Set(), o: {}, m: new Map() }[/** @type {string} */ (tag)];
  if (!container) throw new TypeError("the saved state has an IndexedDB value in a form that wmcp does not know");
  containers.set(encoded.id ?? containers.size + 1, container);
  const values = members.map((member) => decodeValue(member, containers));
  values.forEach((value, at) => {
    if (tag === "a") container.push(value);
    else if (tag === "s") container.add(value);
    else if (at % 2 === 0) return;
    else if (tag === "m") container.set(values[at - 1], value);
    else if (values[at - 1] !== "__proto__") container[values[at - 1]] = value;
  });
  return container;
}

/**
 * @param {any[] | { a?: any[], o?: { k: string, v: any }[] }} encoded
 * @returns {any[]}
 */
function inListForm(encoded) {
  if (Array.isArray(encoded)) return encoded;
  if (encoded.a) return ["a", ...encoded.a];
  return encoded.o ? ["o", ...encoded.o.flatMap(({ k, v }) => [k, v])] : [];
}
