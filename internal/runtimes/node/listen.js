// Takes the place of http.Server's listen. The runtime hands requests to the app's server, which opens no port, so
// any number of instances can ask for the same one.
'use strict';

const { EventEmitter } = require('node:events');
const net = require('node:net');

/** @typedef {{ server: import('node:http').Server, port: number, args: any[] }} Call */

/** @type {Call[]} in order */
const calls = [];
/** Emits "listen" after each call. */
const events = new EventEmitter();
const REPLACED = ['address', 'close', 'listening'];
let released = false;

/**
 * @param {import('node:http').Server} server
 * @param {any[]} args those of listen
 * @returns {any} the server
 */
function capture(server, args) {
  const [first] = args;
  const options = typeof first === 'object' && first !== null ? first : { port: first };
  const port = typeof options.port === 'function' ? undefined : options.port;
  const isPort = Number(port) >= 0 || (port === undefined && !options.path && !options.handle && !('fd' in options));
  if (!isPort) return listenForReal(server, args);
  // Port 0 conflicts with nothing, and code that asks for it usually goes on to connect to the port that it gets.
  if (Number(port) === 0) listenForReal(server, args);
  else pretendToListen(server, Number(port ?? 80), args.find((arg) => typeof arg === 'function'));
  calls.push({ server, port: Number(port ?? 80), args });
  // The app's own callback runs first, as it may attach handlers.
  server.once('listening', () => events.emit('listen'));
  return server;
}

/**
 * @param {import('node:http').Server} server
 * @param {any[]} args
 * @returns {unknown}
 */
function listenForReal(server, args) {
  return Reflect.apply(net.Server.prototype.listen, server, args);
}

/**
 * @param {import('node:http').Server} server
 * @param {number} port
 * @param {(() => void) | undefined} onListening
 */
function pretendToListen(server, port, onListening) {
  const close = (/** @type {unknown} */ onClose) => {
    restore(server);
    calls.splice(0, calls.length, ...calls.filter((call) => call.server !== server));
    if (typeof onClose === 'function') server.once('close', Object(onClose));
    setImmediate(() => server.emit('close'));
    return server;
  };
  Object.assign(server, { address: () => ({ address: '127.0.0.1', family: 'IPv4', port }), close });
  Object.defineProperty(server, 'listening', { value: true, configurable: true });
  if (onListening) server.once('listening', onListening);
  setImmediate(() => released || !server.listening || server.emit('listening'));
}

/** @param {import('node:http').Server} server */
function restore(server) {
  for (const name of REPLACED) Reflect.deleteProperty(server, name);
}

/** Opens the ports after all, for a function that runs a server of its own on the side. */
function release() {
  released = true;
  for (const { server, args } of calls.filter((call) => call.port !== 0)) {
    restore(server);
    listenForReal(server, args.filter((arg) => typeof arg !== 'function'));
  }
}

/** @returns {Call | undefined} the server on $PORT, or else the first on a fixed port, or else the first */
function mainCall() {
  return calls.find(({ port }) => port === Number(process.env.PORT)) ?? calls.find(({ port }) => port) ?? calls[0];
}

module.exports = { calls, capture, events, mainCall, release };
