// Notes what a call does that no snapshot shows, so that "nothing changed" is not said of it.

/** The audit sends this tag as text. It is inert, and exists only if that text became an element. */
const MARKER_TAG = "wmcp-marker";

/** What a call may have done, with the objects and the methods that do it. @type {[string, string, string][]} */
const UNSEEN_ACTS = [
  ["scrolled", "Element", "scrollIntoView scrollTo scrollBy scroll"],
  ["scrolled", "window", "scrollTo scrollBy scroll"],
  ["moved the focus or the selection", "HTMLElement", "focus"],
  ["moved the focus or the selection", "Selection", "addRange selectAllChildren setBaseAndExtent"],
  ["used the clipboard", "Clipboard", "write writeText"],
  ["used the clipboard", "Document", "execCommand"],
  ["opened a window or a download", "window", "open print"],
  ["opened a window or a download", "URL.constructor", "createObjectURL"],
  ["opened a window or a download", "Navigator", "share"],
  ["used sound or video", "HTMLMediaElement", "play pause"],
  ["used sound or video", "AudioScheduledSourceNode", "start stop"],
  ["used sound or video", "SpeechSynthesis", "speak cancel"],
  ["changed a style sheet", "CSSStyleSheet", "insertRule deleteRule replace replaceSync"],
  ["wrote to a cache or a file", "Cache", "put add addAll delete"],
  ["wrote to a cache or a file", "FileSystemFileHandle", "createWritable"],
  ["messaged a worker or another tab", "Worker", "postMessage"],
  ["messaged a worker or another tab", "ServiceWorker", "postMessage"],
  ["messaged a worker or another tab", "BroadcastChannel", "postMessage"],
];

/** Those that may outlast the document. */
const LASTING_ACTS = [
  "used the clipboard",
  "opened a window or a download",
  "wrote to a cache or a file",
  "messaged a worker or another tab",
];

/** @type {Set<string>} */
const unseenActs = new Set();
/** The `n` attribute of each marker that entered the document. @type {Set<string>} */
const markers = new Set();
let drawsOnGpu = false;
/** @type {WeakSet<Element>} */
const gpuCanvases = new WeakSet();

function installUnseen() {
  for (const [act, owner, methods] of UNSEEN_ACTS) {
    const [name, own] = owner.split(".");
    const holder = name === "window" || own ? Reflect.get(window, name) : Reflect.get(window, name)?.prototype;
    for (const method of methods.split(" ")) {
      wrap(holder, method, (call, args) => (currentMarks() === ownMarks && unseenActs.add(act), call(args)));
    }
  }
  wrap(HTMLCanvasElement.prototype, "getContext", (call, args, canvas) => {
    drawsOnGpu ||= /^webg/.test(String(args[0]));
    const context = call(args);
    if (context && /^webgl/.test(String(args[0]))) {
      gpuCanvases.add(canvas);
      spareDrawing(context);
    }
    return context;
  });
  window.customElements?.define(
    MARKER_TAG,
    class extends HTMLElement {
      connectedCallback() {
        markers.add(attribute(this, "n"));
      }
    },
  );
}

function describeUnseen() {
  const restyled = [...ownMarks.touched].some((node) => /^(STYLE|LINK)$/.test(node.nodeName));
  // The place of an element does not say in which of several lists it is.
  const moved = [...ownMarks.added].some((element) => element.isConnected && ownMarks.removed.has(element));
  const acts = [
    ...unseenActs,
    moved && "moved an element",
    restyled && "changed a style sheet",
    drawsOnGpu && "may have drawn with WebGL",
  ];
  return { unseenActs: acts.filter(Boolean), markers: [...markers] };
}
