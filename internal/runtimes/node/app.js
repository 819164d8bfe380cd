// Finds the app in a module: a server that it starts, or one that it exports.
'use strict';

const { existsSync } = require('node:fs');
const http = require('node:http');
const Module = require('node:module');
const path = require('node:path');
const { pathToFileURL } = require('node:url');
const { UserError } = require('./failure');
const listening = require('./listen');
const { isMiddleware } = require('./load');

/**
 * @typedef {{ server: http.Server }} App the server may be replaced while the app runs
 * @typedef {import('./entrypoint').Entry} Entry
 * @typedef {import('./load').Code['idle']} Idle
 */

const USUAL_EXPORTS = ['app', 'server'];
const DEFAULT_PORT = '8080';
const LISTEN_WAIT_MS = 5000;

/** Gives an app what "npm start" would, since its file is run in place of that script. */
function setScriptVariables() {
  const file = `${process.cwd()}/package.json`;
  const manifest = existsSync(file) ? require(file) : {};
  if (!manifest.scripts?.start) return;
  /** @type {(name: string, value: unknown) => void} */
  const set = (name, value) => {
    if (value && typeof value === 'object') {
      for (const [key, inner] of Object.entries(value)) set(`${name}_${key}`, inner);
    } else if (value !== undefined) process.env[name] ??= value === null || value === false ? '' : String(value);
  };
  const { name, version, config, engines } = manifest;
  set('npm_package', { json: file, name, version, config, engines });
  set('npm_lifecycle', { event: 'start', script: manifest.scripts.start });
  set('npm', { command: 'start', node_execpath: process.execPath });
  set('INIT_CWD', process.cwd());
}

/**
 * Runs a file as "node FILE" would.
 * @param {Entry} entry
 * @param {Idle} idle
 * @returns {Promise<App>}
 */
async function startApp(entry, idle) {
  process.env.PORT ??= DEFAULT_PORT;
  process.env.NODE_ENV ??= 'production';
  setScriptVariables();
  process.argv[1] = entry.file;
  http.Server.prototype.listen = function listen(/** @type {any[]} */ ...args) {
    return listening.capture(this, args);
  };
  // Node throws the error of a main ES module, as of a callback, where nothing else can catch it.
  /** @type {(error: unknown) => void} */
  let onUncaught = () => {};
  /** @type {Promise<never>} */
  const crashed = new Promise((_, reject) => process.on('uncaughtException', (onUncaught = reject)));
  try {
    return await Promise.race([crashed, runMain(entry, idle)]);
  } finally {
    process.off('uncaughtException', onUncaught);
  }
}

/**
 * @param {Entry} entry
 * @param {Idle} idle
 * @returns {Promise<App>}
 */
async function runMain(entry, idle) {
  // An ES module may listen and then wait for ever at its top level, so its end is not awaited.
  const listened = nextListen();
  const imported = importAsMain(entry.file);
  const { module } = (await Promise.race([imported, listened])) ?? {};
  const exported = exportsOf(module, entry);
  let server = await serverSoFar(exported);
  const handler = exported.find((value) => typeof value === 'function');
  const name = path.relative(entry.folder, entry.file);
  if (!server) {
    const text = `Waiting for ${name} to call listen(). If a child process serves the app, set --command.`;
    const notice = setTimeout(console.error, LISTEN_WAIT_MS, text).unref();
    // An exported handler serves at once. If the script listens later, that server takes over.
    await Promise.race([listened, idle?.(), ...(handler ? [new Promise((resolve) => setImmediate(resolve))] : [])]);
    clearTimeout(notice);
    server = listening.mainCall()?.server ?? (handler && serverOfHandler(handler));
  }
  if (server) return follow(server);
  throw new UserError(`${name} neither exports an app nor calls listen() on an HTTP server.
Export the app, or name the file that starts it with --entrypoint, or give the command that does with --command.`);
}

/**
 * @param {string} file
 * @returns {Promise<{ module: any }>} wrapped, because a Fastify app has a "then"
 */
async function importAsMain(file) {
  try {
    const module = Object(Module)._load(file, null, true);
    // Node starts an ES module in the background, and then has no main module.
    if (process.mainModule) return { module };
  } catch (error) {
    if (Object(error).code !== 'ERR_REQUIRE_ESM') throw error;
  }
  return { module: await import(pathToFileURL(file).href) };
}

/**
 * For a function that has no kind, and no handler either.
 * @param {any} module
 * @param {Entry} entry
 * @param {Idle} idle
 * @returns {Promise<App | undefined>}
 */
async function findApp(module, entry, idle) {
  let server = await serverSoFar(exportsOf(module, entry));
  if (!server && !entry.exported) {
    // This may be a function with a wrong entrypoint, whose error must not wait for its connections to close.
    const timeout = new Promise((resolve) => setTimeout(resolve, LISTEN_WAIT_MS).unref());
    await Promise.race([nextListen(), idle?.(), timeout]);
    server = listening.mainCall()?.server;
  }
  // Express would otherwise show stacks to callers. NODE_ENV cannot be set before the kind is known.
  for (const app of server?.listeners('request').filter(isMiddleware) ?? []) {
    Object(app).set?.('env', process.env.NODE_ENV ?? 'production');
  }
  return server && follow(server);
}

/**
 * A server on port 0 comes after an exported app, since it is often only a helper.
 * @param {any[]} exported
 * @returns {Promise<http.Server | undefined>}
 */
async function serverSoFar(exported) {
  const call = listening.mainCall();
  return call?.port ? call.server : (await firstServer(exported)) ?? call?.server;
}

/** @returns {Promise<undefined>} */
function nextListen() {
  return new Promise((resolve) => listening.events.once('listen', resolve));
}

/**
 * @param {any} module
 * @param {Entry} entry
 * @returns {any[]} the values that may be the app
 */
function exportsOf(module, { exported }) {
  const named = (/** @type {string} */ name) => [module?.[name], module?.default?.[name]];
  if (exported) return named(exported).filter(Boolean);
  return [module?.default?.default, module?.default, module, ...USUAL_EXPORTS.flatMap(named)].filter(Boolean);
}

/**
 * @param {any[]} values
 * @returns {Promise<http.Server | undefined>}
 */
async function firstServer(values) {
  for (const value of values) {
    if (value instanceof http.Server) return value;
    if (value.server instanceof http.Server && typeof value.ready === 'function') { // Fastify
      await value.ready();
      return value.server;
    }
    if (typeof value === 'function' && isMiddleware(value)) return serverOfMiddleware(value);
    if (typeof value.callback === 'function' && value.middleware) return http.createServer(value.callback()); // Koa
    if (typeof (value.fetch ?? value.scheduled) === 'function') return require('./fetch').fetchServer(value);
  }
  return undefined;
}

/**
 * @param {any} app
 * @returns {http.Server}
 */
function serverOfMiddleware(app) {
  if (app.listen) return http.createServer(app);
  // A router by itself has no last step for what it does not match.
  return http.createServer((request, response) => new Promise((resolve, reject) => {
    /** @type {(error: unknown) => void} */
    const next = (error) => (error ? reject(error) : resolve(response.writeHead(404).end()));
    app(request, response, next);
  }));
}

/**
 * @param {any} handler (request, response) as in Node, or (request) => Response
 * @returns {http.Server}
 */
function serverOfHandler(handler) {
  const { fetchServer, sendResponse } = require('./fetch');
  if (handler.length < 2 || /^[^(]*\([^,)]*,\s*_?(?:env|ctx|context)\b/.test(String(handler))) {
    return fetchServer({ fetch: handler });
  }
  return http.createServer(async (request, response) => {
    const result = await handler(request, response);
    if (result?.[Symbol.toStringTag] === 'Response' && !response.headersSent) await sendResponse(result, response);
  });
}

/**
 * An app that is exported may also listen later, with a server that has WebSockets attached.
 * @param {http.Server} server
 * @returns {App}
 */
function follow(server) {
  const app = { server };
  const reported = new Set([0]);
  const update = () => {
    const main = listening.mainCall();
    if (!main || (main.port === 0 && app.server !== main.server)) return;
    app.server = main.server;
    for (const { port } of listening.calls) {
      if (port === main.port || reported.has(port)) continue;
      reported.add(port);
      console.error(`Requests go to the server on port ${main.port}. The one on port ${port} gets none.`);
    }
  };
  listening.events.on('listen', update);
  update();
  return app;
}

module.exports = { findApp, startApp };
