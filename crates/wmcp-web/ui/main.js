// Keeps the inspector in step with its server.

import "./agent-tools.js";
import "./check.js";

import { post, read } from "./api.js";
import { showAudit } from "./audit.js";
import { attempt, byId, complain, element, showPanel, values, visible, whenChanged } from "./dom.js";
import { countCalls, showCalls } from "./log.js";
import { refreshScreen, showPage } from "./screen.js";
import { showTools } from "./tools.js";

const POLL_MS = 300;
/** What has been shown of the open page. */
let shown = { number: 0, revision: 0, target: "" };

const showChoices = whenChanged((/** @type {{ targets: string[], model: string | null }} */ { targets, model }) => {
  byId("targets").replaceChildren(...targets.map((value) => element("option", { value })));
  byId("model").textContent = model
    ? `${model} chooses among the page's tools, and its calls show in the log.`
    : "No model is set. Start wmcp ui with -m, such as -m ollama:qwen3, or set WMCP_MODEL.";
});

async function refresh() {
  const { page, targets, audit, model } = await read("state", { page: shown.number, since: shown.revision });
  const isNewPage = (page?.number ?? 0) !== shown.number;
  if (isNewPage && page) byId("target").value = page.target;
  shown = page ?? { number: 0, revision: 0, target: "" };
  showCalls(page?.calls ?? [], isNewPage);
  showTools(page, countCalls);
  showPage({ url: page?.url, isAlive: page?.isAlive, dialog: page?.dialog });
  showChoices({ targets, model });
  byId("run-audit").disabled = !page;
  await showAudit(audit);
}

/**
 * @param {() => Promise<unknown>} work
 * @param {(message: string) => void} onError
 */
async function keep(work, onError) {
  for (;;) {
    await work().catch((error) => onError(error.message));
    await new Promise((resume) => setTimeout(resume, POLL_MS));
  }
}

for (const tab of document.querySelectorAll("nav button")) {
  tab.addEventListener("click", () => showPanel(tab.getAttribute("data-panel") ?? ""));
}
byId("open").onsubmit = attempt(async ({ submitter }) => {
  submitter?.replaceChildren("Opening…");
  await post("open", { target: byId("target").value.trim() }).finally(() => submitter?.replaceChildren("Open"));
});
byId("run-audit").onclick = attempt(() => post("audit", { target: shown.target }));
byId("asking").onsubmit = attempt(async () => {
  byId("answer").replaceChildren("The model is at work…");
  const { transcript, trouble } = await post("ask", { request: byId("request").value }).finally(() =>
    byId("answer").replaceChildren(),
  );
  const turns = /** @type {any[]} */ (transcript).map(
    (turn) => /** @type {[string, unknown]} */ ([turn.type, turn.text ?? `${turn.tool} ${visible(turn.arguments)}`]),
  );
  byId("answer").replaceChildren(values([...turns, ["trouble", trouble ?? ""]]));
});

void keep(refresh, complain);
// A picture that fails leaves the last one, and `refresh` tells what is wrong.
void keep(
  async () => shown.number && !document.hidden && refreshScreen(),
  () => {},
);
