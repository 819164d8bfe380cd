// Imports the code, and finds out whether it is a function, a Lambda handler or an app.
'use strict';

const fs = require('node:fs');
const http = require('node:http');
const path = require('node:path');
const { findEntry, findFunction, importFile, missingExport } = require('./entrypoint');

/**
 * @typedef {Pick<import('./main').LoadRequest, 'path' | 'root' | 'folders' | 'entrypoint' | 'kind'> &
 *   { idle?: () => Promise<unknown> }} Code
 * @typedef {{ file: string, root: string, isLambda?: boolean } &
 *   ({ handler: Function } | { app: import('./app').App })} Loaded
 */

/**
 * A plain function loads none of the modules that apps need.
 * @param {Code} code
 * @returns {Promise<Loaded>}
 */
async function loadCode(code) {
  const entry = findEntry(code);
  const { file, root } = entry;
  const kind = code.kind ?? '';
  process.chdir(entry.folder);
  if (fs.existsSync(`${file}.map`)) enableSourceMaps();
  if (kind === 'app') return { file, root, app: await require('./app').startApp(entry, code.idle) };

  /** @type {typeof import('./listen') | undefined} */
  let listening;
  if (!kind) {
    http.Server.prototype.listen = function listen(/** @type {any[]} */ ...args) {
      return (listening ??= require('./listen')).capture(this, args);
    };
  }
  // Libraries take this global for a sign that they run on Lambda, so other code must not have it.
  if (kind.startsWith('lambda')) Object.assign(globalThis, { awslambda: require('./lambda_stream').awslambda });
  const { module } = await importFile(file);
  const handler = findFunction(module, entry);
  const isPlain = handler && (kind === 'function' || (!kind && !isMiddleware(handler) && !isLambda(handler)));
  const lambda = isPlain ? undefined : findLambda(handler, module, entry, kind);
  if (!kind && !isPlain && !lambda) {
    const app = await require('./app').findApp(module, entry, code.idle);
    if (app) return { file, root, app };
  }
  Reflect.deleteProperty(http.Server.prototype, 'listen');
  listening?.release();
  if (isPlain) return { file, root, handler };
  if (lambda) {
    const app = require('./lambda').lambdaApp(lambda, kind === 'lambda-v1', Object(code));
    return { file, root, app, isLambda: true };
  }
  throw missingExport(module, path.relative(entry.folder, file), entry.exported, kind);
}

/** Stacks then name the lines of the source that a file was compiled from. */
function enableSourceMaps() {
  const { setSourceMapsSupport } = Object(require('node:module'));
  // Reading the maps of dependencies would slow the start. Node before 22.14 cannot skip them.
  if (setSourceMapsSupport) setSourceMapsSupport(true, { nodeModules: false });
  else process.setSourceMapsEnabled(true);
}

/**
 * @param {any} handler
 * @returns {boolean} whether it is an app or a router of Express or Connect, which are functions too
 */
function isMiddleware(handler) {
  return typeof handler.handle === 'function' && typeof handler.use === 'function';
}

/**
 * @param {Function} handler
 * @returns {boolean} whether its parameters are "event, context". Fission's second one is a callback.
 */
function isLambda(handler) {
  return handler.length >= 2 && /^[^(]*\(\s*_?event\s*,\s*_?(?:context|ctx)\b/.test(String(handler));
}

/**
 * @param {Function | undefined} handler what the entrypoint names
 * @param {any} module
 * @param {import('./entrypoint').Entry} entry
 * @param {string} kind
 * @returns {Function | undefined}
 */
function findLambda(handler, module, entry, kind) {
  const usual = entry.exported ? undefined : findFunction(module, { ...entry, exported: 'handler' });
  if (kind) return kind === 'function' ? undefined : handler ?? usual;
  if (handler) return isLambda(handler) ? handler : undefined;
  return usual && /^(?:async)?\s*(?:function)?\s*(?:\w*\s*\(\s*)?_?event\b/.test(String(usual)) ? usual : undefined;
}

module.exports = { isMiddleware, loadCode };
