// Admits requests, and hands them to the function or the app.
'use strict';

const http = require('node:http');
const { bodyLimit } = require('./body');
const { within } = require('./calls');
const { invoke } = require('./invoke');
const { Request } = require('./request');
const { Response, sendPlain } = require('./response');
const { acceptWebSocket, refuseUpgrade } = require('./websocket');

/**
 * @typedef {{ handler: Function, file: string, root: string, bodyBytes: number }} Served
 * @typedef {object} Protocol how requests reach the code
 * @property {object} [classes] options of http.createServer
 * @property {(request: http.IncomingMessage, response: http.ServerResponse) => void} onRequest
 * @property {(request: http.IncomingMessage, socket: import('node:stream').Duplex, head: Buffer) => void} onUpgrade
 */

const MISDIRECTED = { 'X-Fission-Misdirected': '1' };
const MISDIRECTED_TEXT = 'This instance holds another function';

class FunctionServer {
  /** @type {string | undefined} */
  #uid;
  /** How many requests may run at once. */
  limit = 0;
  /** As in the report to the agent. */
  shape = '';
  /** @type {Protocol | undefined} */
  #protocol;
  #running = 0;
  /** @type {Set<() => void>} in order of arrival */
  #waiting = new Set();

  /** @param {number} fd a listening socket */
  constructor(fd) {
    this.listener = this.#newServer({ IncomingMessage: Request, ServerResponse: Response }).listen({ fd }, 4096);
  }

  /**
   * @param {import('./load').Loaded} loaded
   * @param {{ uid: string, requests: number, lambdaRequests?: number, bodyBytes: number }} settings
   */
  serve(loaded, { uid, requests, lambdaRequests = 1, bodyBytes }) {
    this.#uid = uid;
    this.limit = loaded.isLambda ? lambdaRequests : requests;
    if ('app' in loaded) {
      this.shape = loaded.isLambda ? '' : 'app'; // A handler's event is made of the headers that apps do without.
      this.#protocol = require('./dispatch').appProtocol(loaded.app, loaded.root);
      // A framework brings its own additions to the request and the response, so it must get them without ours.
      const plain = this.#newServer(this.#protocol.classes);
      this.listener.removeAllListeners('connection').on('connection', (socket) => plain.emit('connection', socket));
      return;
    }
    const served = { ...loaded, bodyBytes: bodyLimit(bodyBytes) };
    this.#protocol = {
      onRequest: (request, response) => invoke(served, Object(request), Object(response)),
      onUpgrade: (request, socket, head) => acceptWebSocket(served, request, socket, head),
    };
  }

  /**
   * @param {object | undefined} classes
   * @returns {http.Server}
   */
  #newServer(classes) {
    const server = http.createServer({ ...classes, maxHeaderSize: 2 << 20, noDelay: true });
    // Timeouts are the router's. Closing an idle connection here could lose the request that is about to use it.
    Object.assign(server, { keepAliveTimeout: 0, requestTimeout: 0, headersTimeout: 0, maxHeadersCount: 0 });
    server.on('request', (request, response) => {
      const protocol = this.#protocolFor(request);
      if (protocol) this.#admit(response, () => within(request, () => protocol.onRequest(request, response)));
      else sendPlain(response, 421, MISDIRECTED_TEXT, MISDIRECTED);
    });
    return server.on('upgrade', (request, socket, head) => {
      socket.on('error', () => socket.destroy());
      const protocol = this.#protocolFor(request);
      if (protocol) this.#admit(socket, () => within(request, () => protocol.onUpgrade(request, socket, head)));
      else refuseUpgrade(socket, 421, MISDIRECTED_TEXT, MISDIRECTED);
    });
  }

  /**
   * Addresses are reused, so a request may be meant for an earlier instance.
   * @param {http.IncomingMessage} request
   * @returns {Protocol | undefined}
   */
  #protocolFor(request) {
    return request.headers['x-fission-function-uid'] === this.#uid ? this.#protocol : undefined;
  }

  /**
   * Runs a request now or when its turn comes, unless its caller has left by then.
   * @param {import('node:events').EventEmitter & { handling?: Promise<unknown> }} exchange closes when the request is
   *   over. If it has `handling`, the request keeps its place until that settles, although its caller has left.
   * @param {() => void} run
   */
  #admit(exchange, run) {
    exchange.on('close', () => {
      if (this.#waiting.size > 0 && this.#waiting.delete(run)) return;
      if (exchange.handling) Promise.allSettled([exchange.handling]).then(() => this.#runNext());
      else this.#runNext();
    });
    if (this.#running < this.limit) {
      this.#running++;
      run();
    } else {
      this.#waiting.add(run);
    }
  }

  #runNext() {
    for (const next of this.#waiting) {
      this.#waiting.delete(next);
      next();
      return;
    }
    this.#running--;
  }
}

module.exports = { FunctionServer };
