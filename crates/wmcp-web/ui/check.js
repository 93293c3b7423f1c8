// Builds a `wmcp check` from the call that is being written.

import { post } from "./api.js";
import { attempt, badge, byId, element, resultPairs, values, visible } from "./dom.js";
import { currentStep } from "./tools.js";

const TONES = /** @type {Record<string, string>} */ ({ PASS: "good", FAIL: "bad", INCONCLUSIVE: "doubt" });
let latestRequest = 0;

/** @param {boolean} run */
const check = (run) =>
  post("check", { step: currentStep(), mode: byId("mode").value, watch: byId("watch").value, run });

async function showCommand() {
  if (!byId("check-builder").hasAttribute("open")) return;
  const request = ++latestRequest;
  const text = await Promise.try(() => check(false)).then(
    ({ command }) => command,
    (error) => `# ${error.message}`,
  );
  if (request === latestRequest) byId("command").textContent = visible(text);
}

function starterObserver() {
  const selector = byId("watch").value.match(/^\s*css:(.+)/)?.[1] ?? "#results > *";
  return `// Save as observer.mjs, and give it to wmcp check with --observe observer.mjs.
// A call that worked must raise effectCount.
export default async ({ page }) => ({
  effectCount: await page.evaluate((selector) => document.querySelectorAll(selector).length, ${JSON.stringify(selector)}),
  evidence: "elements that match the selector",
});
`;
}

/**
 * Shows the text too, for a browser that allows no copying.
 * @param {string} text
 */
async function copy(text) {
  const isCopied = await navigator.clipboard.writeText(text).then(
    () => true,
    () => false,
  );
  byId("proof").replaceChildren(values([[isCopied ? "copied" : "copy this", text]]));
}

byId("tool").addEventListener("input", showCommand);
byId("check-builder").addEventListener("toggle", showCommand);
byId("copy-command").onclick = attempt(async () => copy((await check(false)).command));
byId("copy-observer").onclick = attempt(() => copy(starterObserver()));
byId("check").onsubmit = attempt(async () => {
  byId("proof").replaceChildren("Checking…");
  const { verdict, calls } = (await check(true).finally(() => byId("proof").replaceChildren())).proof;
  const heading = element("p", {}, badge(TONES[verdict.status], verdict.code), ` ${verdict.reason}`);
  byId("proof").replaceChildren(heading, values(calls.flatMap(resultPairs)));
});
