// The picture of the page. Clicks, keys and the wheel go through to it.

import { post, read } from "./api.js";
import { attempt, byId, visible, whenChanged } from "./dom.js";

const screen = /** @type {HTMLImageElement} */ (document.getElementById("screen"));
const MODIFIERS = ["Control", "Alt", "Meta", "Shift", "CapsLock", "Dead"];
/** Gestures must arrive in order. */
let sent = Promise.resolve();

export async function refreshScreen() {
  const { jpeg } = await read("screen");
  const source = `data:image/jpeg;base64,${jpeg}`;
  if (jpeg && screen.src !== source) Object.assign(screen, { src: source, hidden: false });
}

/** @param {object} gesture */
function act(gesture) {
  const acted = sent.then(() => post("act", { gesture }));
  sent = acted.catch(() => {});
  return acted;
}

/** @param {MouseEvent} event */
function pointOf({ offsetX, offsetY }) {
  const scale = screen.naturalWidth / screen.clientWidth;
  return [offsetX * scale, offsetY * scale];
}

export const showPage = whenChanged(
  (/** @type {{ url?: string, isAlive?: boolean, dialog?: any }} */ { url, isAlive, dialog }) => {
    const address = isAlive ? url : "The page has crashed. Open it again.";
    byId("address").textContent = visible(url ? address : "No page is open. Enter an address above.");
    screen.hidden ||= !url;
    byId("dialog").hidden = !dialog;
    byId("dialog-message").textContent = visible(`The page asks: ${dialog?.message}`);
    Object.assign(byId("dialog-text"), { hidden: dialog?.type !== "prompt", value: dialog?.defaultPrompt ?? "" });
  },
);

screen.onclick = attempt((/** @type {MouseEvent} */ event) => act({ click: pointOf(event) }));
screen.onwheel = attempt(
  (/** @type {WheelEvent} */ event) => (event.preventDefault(), act({ scroll: [...pointOf(event), event.deltaY] })),
);
screen.onkeydown = attempt((/** @type {KeyboardEvent} */ event) => {
  if (MODIFIERS.includes(event.key) || (event.key === "Tab" && event.shiftKey)) return;
  event.preventDefault();
  return act({ press: (event.ctrlKey || event.metaKey ? "Control+" : "") + (event.key === " " ? "Space" : event.key) });
});
byId("dialog").onsubmit = attempt(({ submitter }) => {
  const text = byId("dialog-text").hidden ? null : byId("dialog-text").value;
  return act({ dialog: { accept: submitter?.id === "accept", text } });
});
