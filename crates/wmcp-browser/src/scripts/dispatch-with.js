/**
 * Runs one of the commands in main.js with objects of the page. The debugger calls this function.
 * @param {string} name
 * @param {unknown[]} args
 */
function dispatchWith(name, ...args) {
  return Reflect.get(window, Symbol.for("wmcp"))(name, args);
}
