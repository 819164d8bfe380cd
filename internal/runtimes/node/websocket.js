// Calls fn(ws, clients), with the "ws" package of the function, or else of its environment.
'use strict';

const { STATUS_CODES } = require('node:http');
const { UserError, reportFailure } = require('./failure');

/** @typedef {import('node:stream').Duplex} Duplex */

const INTERNAL_ERROR = 1011;
const USUAL_PARAMETERS = /^(?:[^(=]*\(\s*|async )?(?:_?(?:ws|websocket|socket)\s*[,)=]|\w+\s*,\s*_?clients\b)/i;

/** @type {any} made at the first upgrade */
let webSockets;

/**
 * Node takes milliseconds to load node:module, which most functions never need.
 * @param {string} file
 * @returns {NodeJS.Require}
 */
function requireFrom(file) {
  return require('node:module').createRequire(file);
}

/**
 * Only while a function loads can "ws" be installed, and only its parameters show that it takes WebSockets.
 * @param {Function} handler
 * @param {string} file
 */
function checkHasWs(handler, file) {
  if (handler.length === 0 || !USUAL_PARAMETERS.test(String(handler))) return;
  try {
    requireFrom(file).resolve('ws');
  } catch {
    throw new UserError("Cannot find package 'ws', which fn(ws, clients) needs.");
  }
}

/**
 * @param {import('./server').Served} served
 * @param {import('node:http').IncomingMessage} request
 * @param {Duplex} socket
 * @param {Buffer} head
 */
function acceptWebSocket(served, request, socket, head) {
  try {
    webSockets ??= new (requireWs(served.file).Server)({ noServer: true, maxPayload: served.bodyBytes });
  } catch (error) {
    refuseUpgrade(socket, 500, 'Internal server error', reportFailure(error, request, served.root));
    return;
  }
  webSockets.handleUpgrade(request, socket, head, async (/** @type {any} */ ws) => {
    ws.on('error', console.error);
    closeIfUnresponsive(ws);
    try {
      await served.handler(ws, webSockets.clients);
    } catch (error) {
      reportFailure(error, request, served.root);
      ws.close(INTERNAL_ERROR);
    }
  });
}

/**
 * @param {string} file
 * @returns {any}
 */
function requireWs(file) {
  try {
    return requireFrom(file)('ws');
  } catch (error) {
    if (Object(error).code !== 'MODULE_NOT_FOUND') throw error;
    throw new UserError('WebSockets need the package "ws". Name the parameters (ws, clients) to have it supplied, ' +
      'or list it in package.json and deploy the folder with --src.');
  }
}

/**
 * A peer that vanished would otherwise keep the instance busy for ever.
 * @param {any} ws
 */
function closeIfUnresponsive(ws) {
  let answered = true;
  const timer = setInterval(() => {
    if (answered) ws.ping();
    else ws.terminate();
    answered = false;
  }, Number(process.env.TIMEOUT) || 60000);
  ws.on('pong', () => (answered = true)).on('close', () => clearInterval(timer));
}

/**
 * @param {Duplex} socket
 * @param {number} status
 * @param {string} text
 * @param {Record<string, string>} headers
 */
function refuseUpgrade(socket, status, text, headers) {
  const all = { ...headers, 'Content-Type': 'text/plain', 'Content-Length': text.length, Connection: 'close' };
  const lines = Object.entries(all).map(([name, value]) => `${name}: ${value}\r\n`);
  socket.end(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\n${lines.join('')}\r\n${text}`, () => socket.destroy());
}

module.exports = { acceptWebSocket, checkHasWs, refuseUpgrade };
