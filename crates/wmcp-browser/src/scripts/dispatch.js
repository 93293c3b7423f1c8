/**
 * Runs one of the commands in main.js. The debugger calls this function.
 * @param {string} name
 * @param {unknown[]} args
 */
function dispatch(name, ...args) {
  return Reflect.get(window, Symbol.for("wmcp"))(name, args);
}
