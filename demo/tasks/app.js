// Every tool checks its input. The two planted faults show only in a later call.

/** @typedef {{ id: string, title: string, priority: string, isDeleted?: boolean }} Task */
/** @typedef {Record<string, { type: string, description: string, enum?: string[] }>} Fields */

const ID = { type: "string", description: "The id of a task, from create_task or list_tasks" };
const TITLE = { type: "string", description: "What is to be done" };
const PRIORITY = { type: "string", enum: ["low", "normal", "high"], description: "How urgent it is" };
const NOT_FOUND = { ok: false, error: "No task has this id. Call list_tasks for the ids." };

/** @type {Task[]} */
const tasks = JSON.parse(localStorage.getItem("tasks") ?? "[]");
const openTasks = () => tasks.filter((task) => !task.isDeleted);

/** @param {Task} task */
const shown = ({ id, title, priority }) => ({ id, title, priority });

function save() {
  localStorage.setItem("tasks", JSON.stringify(tasks));
  render();
}

function render() {
  const rows = openTasks()
    .map(({ title, priority }) => `${title} (${priority})`)
    .map((textContent) => Object.assign(document.createElement("li"), { textContent }));
  document.getElementById("tasks")?.replaceChildren(...rows);
}

/**
 * @param {Record<string, unknown>} input
 * @param {Fields} fields
 * @param {string[]} required
 */
function problemWith(input, fields, required) {
  const missing = required.find((name) => !(name in input));
  if (missing) return `${missing} is required`;
  for (const [name, value] of Object.entries(input)) {
    if (!Object.hasOwn(fields, name)) return `${name} is not a field of this tool`;
    if (typeof value !== "string") return `${name} must be a string`;
    const members = fields[name].enum;
    if (members && !members.includes(value)) return `${name} must be one of ${members.join(", ")}`;
  }
}

/**
 * @param {{ name: string, description: string, fields?: Fields, required?: string[], reads?: boolean }} tool
 * @param {(input: Task) => object} run
 */
function offer({ name, description, fields = {}, required = [], reads = false }, run) {
  document.modelContext?.registerTool({
    name,
    description,
    inputSchema: { type: "object", properties: fields, required, additionalProperties: false },
    annotations: { readOnlyHint: reads, untrustedContentHint: true },
    execute(input) {
      const error = problemWith(input, fields, required);
      return error ? { ok: false, error } : run(/** @type {Task} */ (input));
    },
  });
}

offer({ name: "list_tasks", description: "Lists the open tasks.", reads: true }, () => ({
  ok: true,
  tasks: openTasks().map(shown),
}));

offer(
  { name: "get_task", description: "Returns one task by its id.", fields: { id: ID }, required: ["id"], reads: true },
  ({ id }) => {
    // Planted: this looks among the deleted tasks too.
    const task = tasks.find((task) => task.id === id);
    return task ? { ok: true, task: shown(task) } : NOT_FOUND;
  },
);

offer(
  {
    name: "create_task",
    description: "Adds a task and returns it.",
    fields: { title: TITLE, priority: PRIORITY },
    required: ["title"],
  },
  ({ title, priority = "normal" }) => {
    const task = { id: `task_${crypto.randomUUID().slice(0, 8)}`, title, priority };
    tasks.push(task);
    save();
    return { ok: true, task };
  },
);

offer(
  {
    name: "update_task",
    description: "Changes the title or the priority of a task.",
    fields: { id: ID, title: TITLE, priority: PRIORITY },
    required: ["id"],
  },
  ({ id, title }) => {
    const task = openTasks().find((task) => task.id === id);
    if (!task) return NOT_FOUND;
    // Planted: the priority is checked, and then dropped.
    task.title = title ?? task.title;
    save();
    return { ok: true };
  },
);

offer({ name: "delete_task", description: "Deletes a task.", fields: { id: ID }, required: ["id"] }, ({ id }) => {
  const task = openTasks().find((task) => task.id === id);
  if (!task) return NOT_FOUND;
  task.isDeleted = true;
  save();
  return { ok: true };
});

render();
