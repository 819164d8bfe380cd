// The Node runtime: one process, which is told one function to serve.
'use strict';

if (Number.parseInt(process.versions.node, 10) < 18) {
  console.error(`Node ${process.versions.node} is too old; functions need Node 18 or later.`);
  process.exit(1);
}

const net = require('node:net');
const calls = require('./calls');
const { adviseOnFolders, describeLoadFailure, hidesLocation, suppliedModuleFor } = require('./failure');
const { loadCode } = require('./load');
const { FunctionServer } = require('./server');
const { prepareForLambda, warmUp } = require('./warm');
const { checkHasWs } = require('./websocket');

/**
 * @typedef {object} LoadRequest
 * @property {string} uid
 * @property {string} path
 * @property {string} [root]
 * @property {string} [kind]
 * @property {string[]} folders
 * @property {string} entrypoint
 * @property {Record<string, string>} variables
 * @property {Record<string, string>} [missingFolders]
 * @property {number} requests
 * @property {number} [lambdaRequests]
 * @property {number} bodyBytes
 * @property {{ port: number, source: string }} [debug]
 */

const LISTENER_FD = 3;
const CONTROL_FD = 4;

// Node would otherwise queue output in memory without bound, and lose it at an exit.
for (const stream of [process.stdout, process.stderr]) Object(stream)._handle.setBlocking(true);
calls.install();

const server = new FunctionServer(LISTENER_FD);
const control = new net.Socket({ fd: CONTROL_FD, readable: true, writable: true });
/** These keep the process alive. */
const handles = [server.listener, control];
let received = '';

/** @param {object} message */
function report(message) {
  control.write(`${JSON.stringify(message)}\n`);
}

/** @param {unknown} error */
function logUncaught(error) {
  console.error('Uncaught', error);
}

/** @returns {Promise<unknown>} settles when the code has nothing more to do, and so will never call listen */
function idle() {
  for (const handle of handles) handle.unref();
  return new Promise((resolve) => process.once('beforeExit', resolve));
}

/** @param {LoadRequest} request */
async function serve(request) {
  Object.assign(process.env, request.variables);
  if (request.debug) require('./debug').listenForDebugger(request.root ?? request.path, request.debug);
  const loaded = await loadCode({ ...request, idle });
  if ('handler' in loaded) checkHasWs(loaded.handler, loaded.file);
  server.serve(loaded, request);
}

/** @param {LoadRequest} request */
async function load(request) {
  try {
    await serve(request);
  } catch (error) {
    if (hidesLocation(error)) {
      // Crash, so that Node prints the place and the agent shows it. Node's own stack frames are left out.
      throw Object.assign(Object(error), { stack: String(error) });
    }
    const description = describeLoadFailure(error, request);
    const needs = suppliedModuleFor(error);
    // The agent may install that module and load again, so this is not logged as a failure.
    if (!needs) console.error(description);
    report({ error: description, needs });
    return;
  } finally {
    for (const handle of handles) handle.ref();
  }
  adviseOnFolders(request.missingFolders ?? {});
  const imports = request.kind === 'app' ? require('./preload').finish() : [];
  // As in Fission, a stray error in one request's callback does not end the others.
  process.on('uncaughtException', logUncaught).on('unhandledRejection', logUncaught);
  report({ loaded: true, requests: server.limit, shape: server.shape, imports });
}

/** @param {{ folders: string[], imports: string[] }} template */
async function prepareForApp(template) {
  received = '';
  onLine = load;
  await warmUp(serve, address, () => false);
  for (const name of ['./app', './dispatch']) require(name);
  report({ ready: true, ...require('./preload').preload(template) });
}

const [address, role] = process.argv.splice(2).reverse();
/** @type {(message: any) => unknown} */
let onLine = role === 'template' ? prepareForApp : load;

control.setEncoding('utf8').on('data', (text) => {
  received += text;
  if (received.endsWith('\n')) onLine(JSON.parse(received));
});
control.on('error', () => {}).on('close', () => process.kill(0, 'SIGKILL'));

async function prepareAsSpare() {
  const isTaken = () => received !== '';
  await warmUp(serve, address, isTaken);
  report({ ready: true });
  prepareForLambda(isTaken);
}

if (!address) report({ ready: true });
else if (!role) prepareAsSpare();
