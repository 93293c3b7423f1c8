// Where frameworks keep an app's data, and which of their objects hold none.

/** React looks no further down for the element that an app was mounted in. */
const CONTAINERS = "html, body, body > *, body > * > *, body > * > * > *, [id]";
/** A reactive value has one of these, for its subscribers. */
const SUBSCRIBERS = ["dep", "reactions", "observers", "consumers", "liveConsumerNode"];
/** A derived one has one of these, and changes whenever it is read. */
const DERIVATIONS = ["fn", "effect", "computation"];
/** A member by which each kind of a framework's own objects is known. */
const MACHINERY = [
  ...["$$typeof", "memoizedProps", "containerInfo", "lastRenderedState"], // React
  ...["__v_isVNode", "subTree"], // Vue
  ...["lastReadVersion", "producers", "directiveStart", "pendingTask", "_finalizers"], // Angular and RxJS
  ...["_def", "_zod"], // Zod
];
/** A framework's own functions are known by members that no app uses, and that a minifier keeps. */
const FRAMEWORK_CODE =
  /\.(memoizedProps|memoizedState|pendingLanes|stateNode|_updatedFibers|__v_isVNode|liveConsumerNode|_zod)\b/;

/**
 * What a signal, a ref or a subject holds, as a list of one.
 * @param {any} value
 * @returns {[unknown] | null}
 */
function contentOfCell(value) {
  if (typeof value === "function") {
    const signal = Object.getOwnPropertySymbols(value).find((symbol) => symbol.description === "SIGNAL");
    return signal ? contentOfCell(value[signal]) : null;
  }
  const field = ["_value", "value", "v"].find((name) => Object.hasOwn(value, name));
  if (!field || !SUBSCRIBERS.some((name) => name in value)) return null;
  return [DERIVATIONS.some((name) => name in value) ? undefined : value[field]];
}

/**
 * The browser's own objects, and those of a framework that hold no data of the app's.
 * @param {any} value
 */
function isMachinery(value) {
  if (Array.isArray(value)) return Object(value[1]) === value[1] && "blueprint" in value[1];
  if (value instanceof Node) return !(value instanceof Element && value.localName.includes("-"));
  const isBuiltIn = value === window || value instanceof Promise || value instanceof ArrayBuffer;
  const isSchema = Object.hasOwn(value, "properties") && value.type === "object";
  const isDerivedGeometry = ["isMatrix3", "isMatrix4", "isQuaternion", "isBufferGeometry"].some(
    (mark) => mark in value,
  );
  return isBuiltIn || isSchema || isDerivedGeometry || MACHINERY.some((mark) => Object.hasOwn(value, mark));
}

/**
 * The state of each mounted React component, which no closure has as it is now.
 * @returns {Generator<[object, string, unknown]>} What identifies it, a name, and its value.
 */
function* componentState() {
  for (const container of [document, ...document.querySelectorAll(CONTAINERS)]) {
    const key = Object.keys(container).find((name) => name.startsWith("__reactContainer$"));
    const waiting = [key && Reflect.get(container, key)?.stateNode?.current];
    while (waiting.length > 0) {
      const fiber = waiting.pop();
      if (!fiber) continue;
      waiting.push(fiber.sibling, fiber.child);
      const component = fiber.type?.displayName || fiber.type?.name || "Component";
      if (fiber.stateNode?.isReactComponent) yield [fiber.stateNode, `${component}.state`, fiber.stateNode.state];
      let number = 1;
      for (let hook = fiber.memoizedState; hook && "queue" in hook; hook = hook.next, number++) {
        if (hook.queue) yield [hook.queue, `${component}.hook${number}`, hook.memoizedState];
      }
    }
  }
}
