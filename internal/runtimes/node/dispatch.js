// Hands requests to an app's server as if its callers had connected to it directly.
'use strict';

const http = require('node:http');
const { fail } = require('./invoke');
const { clientAddress } = require('./request');

/**
 * @param {import('./app').App} app
 * @param {string} root
 * @returns {import('./server').Protocol}
 */
function appProtocol(app, root) {
  class AppRequest extends http.IncomingMessage {}
  const express = expressOf(app.server.rawListeners('request'));
  const classes = express ? expressClasses(express) : { IncomingMessage: AppRequest };
  // As in Node, an offer of another protocol is an ordinary request unless the app listens for upgrades.
  Object.defineProperty(classes.IncomingMessage.prototype, 'upgrade', {
    configurable: true,
    get() {
      return Boolean(this.offersUpgrade) && app.server.listenerCount('upgrade') > 0;
    },
    set(offered) {
      this.offersUpgrade = offered;
    },
  });
  return {
    classes,
    onRequest(request, response) {
      describeCaller(request);
      const listeners = app.server.rawListeners('request');
      if (express && listeners[0] !== express) { // Another library has stepped in front of it.
        Object.setPrototypeOf(request, http.IncomingMessage.prototype);
        Object.setPrototypeOf(response, http.ServerResponse.prototype);
      }
      const onError = (/** @type {unknown} */ error) => fail(root, request, response, error);
      try {
        // Unlike emit, this sees an asynchronous handler's failure, which would leave the caller waiting.
        for (const listener of listeners) {
          const result = listener.call(app.server, request, response);
          if (result instanceof Promise) result.catch(onError);
        }
      } catch (error) {
        onError(error);
      }
    },
    onUpgrade(request, socket, head) {
      describeCaller(request);
      if (express) Object.assign(Object.setPrototypeOf(request, http.IncomingMessage.prototype), { upgrade: true });
      app.server.emit('upgrade', request, socket, head);
    },
  };
}

/**
 * @param {any[]} listeners a server's, for requests
 * @returns {any} the first, if it is an Express app
 */
function expressOf([first]) {
  const isExpress = first?.request instanceof http.IncomingMessage && first.response instanceof http.ServerResponse;
  return isExpress && first.request.app === first ? first : undefined;
}

/**
 * Express begins by changing the prototypes of a request and its response, after which V8 runs all code that touches
 * them slowly. These classes give them those prototypes from the start.
 * @param {{ request: object, response: object }} express
 * @returns {{ IncomingMessage: Function, ServerResponse: Function }}
 */
function expressClasses(express) {
  /** @type {(base: Function, prototype: object) => Function} */
  const derive = (base, prototype) => Object.assign(/** @this {object} */ function (/** @type {any[]} */ ...args) {
    base.apply(this, args);
  }, { prototype });
  return {
    IncomingMessage: derive(http.IncomingMessage, express.request),
    ServerResponse: derive(http.ServerResponse, express.response),
  };
}

/**
 * Frameworks read the address and the scheme from the socket, which here comes from the router. The router sends one
 * request at a time on a connection, so the socket can describe that request's caller.
 * @param {http.IncomingMessage} request
 */
function describeCaller(request) {
  const socket = Object(request.socket);
  if (!Object.hasOwn(socket, 'remoteAddress')) {
    const property = { writable: true, configurable: true };
    Object.defineProperties(socket, { remoteAddress: property, remoteFamily: property });
  }
  socket.remoteAddress = clientAddress(request) ?? '127.0.0.1';
  socket.remoteFamily = socket.remoteAddress.includes(':') ? 'IPv6' : 'IPv4';
  socket.encrypted = request.headers['x-forwarded-proto'] === 'https' || undefined;
}

module.exports = { appProtocol };
