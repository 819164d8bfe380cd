// Lets a spare require an app's dependencies before the app is loaded. They stay hidden until the app requires them,
// and are handed over only if requiring them at that moment would give the same. Otherwise they are required anew.
'use strict';

const path = require('node:path');
const { types } = require('node:util');

/** @type {any} */
const Module = require('node:module');

/** Requiring these starts nothing and patches nothing, and so can be repeated. */
const SAFE_PACKAGES = ['compression', 'cookie-parser', 'cors', 'express', 'helmet', 'morgan'];
/** An ES module cannot be hidden. Express needs these, each of which only exports a constructor of the language. */
const HARMLESS_ES_MODULE = /\/node_modules\/(?:async|generator|async-generator)-function\//;
/** Tracers, loaders and fakes replace the functions of these. */
const OFTEN_PATCHED = ['crypto', 'events', 'fs', 'http', 'https', 'net', 'path', 'stream', 'util', 'zlib'];
/** The package "debug" reads these by going through all variables. */
const DEBUG_VARIABLE = /^debug/i;

const original = { load: Module.prototype.load, registerHooks: Module.registerHooks };
/** @type {Map<string, NodeJS.Module>} by file */
const hidden = new Map();
/** Tells whether all that the hidden modules have relied on is as it was. */
let isUnchanged = () => false;

/**
 * Ends the handover, once an app has loaded.
 * @returns {string[]} the safe packages that it has required
 */
function finish() {
  discardHidden();
  const files = Object.keys(require.cache);
  return SAFE_PACKAGES.filter((name) => files.some((file) => file.includes(`/node_modules/${name}/`)));
}

/**
 * @param {{ folders: string[], imports: string[] }} template
 * @returns {{ files: string[], refused: string[] }} if any package is refused, the process is spoilt
 */
function preload({ folders, imports }) {
  process.chdir(folders[0]);
  const requireForApp = Module.createRequire(path.join(folders[0], 'index.js'));
  const known = new Set(Object.keys(require.cache));
  const { env } = process;
  const values = { ...env };
  const read = new Set(Object.keys(env).filter((name) => DEBUG_VARIABLE.test(name)));
  process.env = new Proxy(env, {
    get: (_, name) => (read.add(String(name)), Reflect.get(env, name)),
    has: (_, name) => (read.add(String(name)), name in env),
    set: (_, name, value) => Reflect.set(env, name, value),
  });
  Module.prototype.load = function loadDependency(/** @type {string} */ file) {
    // A workspace's link leads to the app's own code.
    if (!file.includes('/node_modules/')) throw new Error(`${file} is no dependency`);
    original.load.call(this, file);
    const isESModule = file.endsWith('.mjs') || types.isModuleNamespaceObject(this.exports);
    if (isESModule && !HARMLESS_ES_MODULE.test(file)) throw new Error(`${file} is an ES module`);
  };
  const refused = imports.filter((name) => !SAFE_PACKAGES.includes(name) || !succeeds(() => requireForApp(name)));
  process.env = env;

  for (const [file, module] of Object.entries(require.cache)) {
    if (known.has(file) || !module || HARMLESS_ES_MODULE.test(file)) continue;
    hidden.set(file, module);
    delete require.cache[file];
  }
  Module.prototype.load = load;
  if (original.registerHooks) Module.registerHooks = registerHooks;
  const isUnpatched = watchFunctions([
    Module, Module.prototype, Module._extensions, globalThis, Date, JSON, Math, Promise,
    ...OFTEN_PATCHED.map((name) => require(`node:${name}`)), ...[...hidden.values()].map((module) => module.exports),
  ]);
  const folder = process.cwd();
  const isRead = (/** @type {string} */ name) => read.has(name) || DEBUG_VARIABLE.test(name);
  isUnchanged = () => process.cwd() === folder && isUnpatched() &&
    [...read, ...Object.keys(process.env).filter(isRead)].every((name) => process.env[name] === values[name]);
  return { files: [...hidden.keys()], refused };
}

/**
 * @param {() => unknown} work
 * @returns {boolean}
 */
function succeeds(work) {
  try {
    work();
    return true;
  } catch {
    return false;
  }
}

/**
 * @param {any[]} objects
 * @returns {() => boolean} tells whether each still has the same functions
 */
function watchFunctions(objects) {
  // Reading a getter may load a module, or print a deprecation.
  const functions = objects.flatMap((object) => Object.entries(Object.getOwnPropertyDescriptors(Object(object)))
    .filter(([, { value }]) => typeof value === 'function')
    .map(([name, { value }]) => ({ object, name, value })));
  return () => functions.every(({ object, name, value }) => object[name] === value);
}

/**
 * Takes the place of the method that runs a module's file.
 * @this {NodeJS.Module}
 * @param {string} file
 */
function load(file) {
  const module = hidden.get(file);
  if (!module) return original.load.call(this, file);
  const needed = new Set([module]);
  for (const each of needed) {
    for (const child of each.children) if (hidden.has(child.filename)) needed.add(child);
  }
  // An import puts an empty module in the cache before it runs. Anything else there is a stand-in of the app's.
  const isReplaced = (/** @type {any} */ cached) => cached && (cached.loaded || !(cached instanceof Module));
  if (!isUnchanged() || [...needed].some(({ filename }) => isReplaced(require.cache[filename]))) {
    discardHidden();
    return original.load.call(this, file);
  }
  for (const each of needed) {
    const { filename, paths, exports, children } = each;
    hidden.delete(filename);
    const cached = each === module ? this : (require.cache[filename] ??= each);
    Object.assign(cached, { filename, paths, exports, children, loaded: true });
  }
}

/**
 * Such hooks see each file that is required.
 * @param {unknown} hooks
 * @returns {unknown}
 */
function registerHooks(hooks) {
  discardHidden();
  return original.registerHooks(hooks);
}

/** Leaves in place what the app has put over this module's own patches. */
function discardHidden() {
  hidden.clear();
  if (Module.prototype.load === load) Module.prototype.load = original.load;
  if (Module.registerHooks === registerHooks) Module.registerHooks = original.registerHooks;
}

module.exports = { finish, preload };
