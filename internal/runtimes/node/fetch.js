// Converts between Node's request and response, and the web's Request and Response.
'use strict';

const http = require('node:http');
const { Readable } = require('node:stream');
const { setImmediate: nextTurn } = require('node:timers/promises');
const { inspect } = require('node:util');
const { hasBody } = require('./body');
const { RequestError, UserError } = require('./failure');
const { waitUntil } = require('./finishing');
const { scheduleOf } = require('./schedule');

/** These describe one connection, which may be one that the Response was fetched over. */
const CONNECTION_HEADERS = ['connection', 'keep-alive', 'transfer-encoding'];
/** fetch decompresses a body, and leaves these as they were. */
const ENCODING_HEADERS = ['content-encoding', 'content-length'];

/** The third argument of a fetch handler. */
const context = { waitUntil, passThroughOnException() {} };

/**
 * @param {{ fetch?: Function, scheduled?: Function }} worker its fetch is (request, env, context) => Response
 * @returns {http.Server}
 */
function fetchServer(worker) {
  const settings = process.env.FISSION_WORKER;
  const { bindings = process.env, assets = undefined } = settings ? require('./worker').loadWorker(settings) : {};
  return http.createServer(async (incoming, outgoing) => {
    const env = { __proto__: bindings, incoming, outgoing };
    const schedule = scheduleOf(incoming);
    if (schedule) {
      await runScheduled(worker, schedule.get('cron'), env);
      outgoing.end();
      return;
    }
    const request = webRequest(incoming, outgoing);
    const result = assets?.intercept(request) ??
      (worker.fetch ? await worker.fetch(request, env, context) : new Response('Not Found', { status: 404 }));
    if (outgoing.headersSent) return;
    if (result?.[Symbol.toStringTag] !== 'Response') {
      throw new UserError(`The handler returned ${inspect(result, { depth: 0 })}, which is not a Response.`);
    }
    await sendResponse(result, outgoing);
  });
}

/**
 * A tick is over, and has failed or not, only once all that it has begun is.
 * @param {{ scheduled?: Function }} worker
 * @param {string | null} cron
 * @param {object} env
 */
async function runScheduled(worker, cron, env) {
  if (!worker.scheduled) throw new UserError('The Worker has a cron trigger, but no scheduled() handler.');
  /** @type {Promise<unknown>[]} */
  const begun = [];
  const add = (/** @type {unknown} */ work) => {
    begun.push(Promise.resolve(work));
    begun.at(-1)?.catch(() => {}); // It is awaited below.
  };
  const controller = { cron, type: 'scheduled', scheduledTime: Date.now(), noRetry() {} };
  await worker.scheduled(controller, env, { ...context, waitUntil: add });
  for (const work of begun) await work;
}

/**
 * @param {http.IncomingMessage} incoming
 * @param {http.ServerResponse} outgoing
 * @returns {Request}
 */
function webRequest(incoming, outgoing) {
  const { method, rawHeaders } = incoming;
  const headers = new Headers();
  for (let at = 0; at < rawHeaders.length; at += 2) headers.append(rawHeaders[at], rawHeaders[at + 1]);
  const left = new AbortController();
  outgoing.once('close', () => outgoing.writableFinished || left.abort());
  const url = `${Object(incoming.socket).encrypted ? 'https' : 'http'}://${incoming.headers.host}${incoming.url}`;
  const body = method !== 'GET' && method !== 'HEAD' && hasBody(incoming) ? bodyOf(incoming, outgoing) : null;
  try {
    return new Request(url, Object({ method, headers, body, duplex: 'half', signal: left.signal }));
  } catch (error) {
    throw new RequestError(400, Object(error).message);
  }
}

/**
 * @param {http.IncomingMessage} incoming
 * @param {http.ServerResponse} outgoing
 * @returns {ReadableStream} which reads only as fast as the handler does
 */
function bodyOf(incoming, outgoing) {
  const chunks = Object(incoming).iterator({ destroyOnReturn: false });
  // What the handler has not read must be discarded, or the connection could not carry another request.
  outgoing.once('finish', () => chunks.return().then(() => incoming.resume()));
  return new ReadableStream({
    async pull(controller) {
      const { done, value } = await chunks.next();
      if (done) controller.close();
      else controller.enqueue(value);
    },
  }, { highWaterMark: 0 });
}

/**
 * @param {Response} result
 * @param {http.ServerResponse} response
 */
async function sendResponse(result, response) {
  if (result.bodyUsed) throw new UserError('The body of the returned Response has been read. Read a clone() of it.');
  const { body } = result;
  response.statusCode = result.status;
  if (result.statusText) response.statusMessage = result.statusText;
  const skipped = result.url ? [...CONNECTION_HEADERS, ...ENCODING_HEADERS] : CONNECTION_HEADERS;
  for (const [name, value] of result.headers) {
    // Only Set-Cookie is listed once for each of its values.
    if (name === 'set-cookie') response.setHeader(name, [response.getHeader(name) ?? [], value].flat().map(String));
    else if (!skipped.includes(name)) response.setHeader(name, value);
  }
  // The Response of the package node-fetch has a Node stream as its body.
  if (body) await sendBody(body instanceof Readable ? Object(Readable).toWeb(body) : body, response);
  else response.end();
}

/**
 * A body that is at hand in one piece is sent with its length. Any other is streamed.
 * @param {ReadableStream} body
 * @param {http.ServerResponse} response
 */
async function sendBody(body, response) {
  const reader = body.getReader();
  const cancel = () => void reader.cancel().catch(() => {});
  if (response.destroyed) cancel();
  response.once('close', cancel);
  const later = nextTurn();
  let reading = reader.read();
  const first = await Promise.race([reading, later]);
  if (first?.done) return void response.end();
  if (first) {
    reading = reader.read();
    if ((await Promise.race([reading, later]))?.done) return void response.end(first.value);
    response.write(first.value);
  } else {
    response.flushHeaders();
  }
  for (let piece = await reading; !piece.done; piece = await reader.read()) {
    if (!response.write(piece.value) && !response.destroyed) await drained(response);
  }
  response.end();
}

/**
 * @param {http.ServerResponse} response
 * @returns {Promise<void>} settles when more can be written, or the caller has left
 */
function drained(response) {
  return new Promise((resolve) => {
    const done = () => {
      response.off('drain', done).off('close', done);
      resolve();
    };
    response.on('drain', done).on('close', done);
  });
}

module.exports = { fetchServer, sendResponse };
