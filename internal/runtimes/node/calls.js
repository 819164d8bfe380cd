// Knows which call the running code belongs to, so that its output and the requests that it makes name that call.
'use strict';

const { AsyncLocalStorage } = require('node:async_hooks');
const { subscribe } = require('node:diagnostics_channel');

/** @type {AsyncLocalStorage<import('node:http').IncomingHttpHeaders>} */
const current = new AsyncLocalStorage();
/** That of the console method that is running. */
let level = '';

/**
 * Runs code as part of a request's call, and so too the listeners for its body.
 * @param {import('node:http').IncomingMessage} request
 * @param {() => void} run
 */
function within(request, run) {
  const { headers, emit } = request;
  request.emit = (/** @type {any[]} */ ...args) => current.run(headers, Reflect.apply, emit, request, args);
  current.run(headers, run);
}

/**
 * Puts the marks of the agent's protocol around what a call writes.
 * @param {NodeJS.WriteStream} stream
 */
function markOutput(stream) {
  const write = stream.write.bind(stream);
  stream.write = (/** @type {any[]} */ ...[chunk, encoding, done]) => {
    const headers = current.getStore();
    const isText = typeof chunk === 'string';
    const id = headers?.['x-fission-request-id'];
    if (!id || !(isText || chunk instanceof Uint8Array)) return write(chunk, encoding, done);
    const key = `\x1b_${headers['x-fission-function-uid']}`;
    const trace = /^\w\w-(\w{32})-/.exec(String(headers.traceparent))?.[1] ?? '';
    const start = `${key};${id};${trace};${level}\x1b\\`;
    const bytes = isText ? Buffer.from(chunk, Buffer.isEncoding(encoding) ? encoding : 'utf8') : chunk;
    const marked = Buffer.concat([Buffer.from(start), bytes, Buffer.from(`${key}\x1b\\`)]);
    return write(marked, typeof encoding === 'function' ? encoding : done);
  };
}

/** @param {'debug' | 'warn' | 'error'} name */
function markLevel(name) {
  const print = console[name];
  console[name] = (...values) => {
    level = name;
    try {
      print(...values);
    } finally {
      level = '';
    }
  };
}

/** @param {any} message is about a request that fetch is going to make */
function nameCause({ request }) {
  const headers = current.getStore();
  // Only a request to another function or to a topic has the token.
  if (!headers?.['x-fission-request-id'] || !/x-fission-token/i.test(String(request.headers))) return;
  request.addHeader('X-Fission-Request-Id', headers['x-fission-request-id']);
  if (headers.traceparent) request.addHeader('X-Fission-Traceparent', headers.traceparent);
}

function install() {
  markOutput(process.stdout);
  markOutput(process.stderr);
  markLevel('debug');
  markLevel('warn');
  markLevel('error');
  subscribe('undici:request:create', nameCause);
}

module.exports = { install, within };
