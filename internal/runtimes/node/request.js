// The commonly used part of Express's request.
'use strict';

const http = require('node:http');
const querystring = require('node:querystring');
const { mediaTypeOf } = require('./media');

class Request extends http.IncomingMessage {
  /** @type {any} */
  body = {};
  /** @type {Buffer | undefined} */
  rawBody;
  /** @type {Record<string, string>} */
  params = {};
  /** @type {querystring.ParsedUrlQuery | undefined} */
  #query;

  get query() {
    return (this.#query ??= { ...querystring.parse(/\?(.*)/.exec(this.originalUrl)?.[1] ?? '') });
  }

  set query(query) {
    this.#query = query;
  }

  get originalUrl() {
    return this.url ?? '/';
  }

  get path() {
    return this.originalUrl.split('?', 1)[0];
  }

  get protocol() {
    return String(this.get('x-forwarded-proto') ?? 'http');
  }

  get secure() {
    return this.protocol === 'https';
  }

  get hostname() {
    return String(this.get('x-forwarded-host') ?? this.get('host')).replace(/:\d+$/, '');
  }

  get ip() {
    return clientAddress(this) ?? this.socket.remoteAddress;
  }

  get mediaType() {
    return (this.headers['content-type'] ?? '').split(';', 1)[0].trim().toLowerCase();
  }

  /**
   * Node reads this to decide whether a request leaves HTTP. Only WebSockets do: an offer of
   * another protocol, such as curl's of h2c, is an ordinary request.
   */
  get upgrade() {
    return Boolean(this.offersUpgrade) && this.headers.upgrade?.toLowerCase() === 'websocket';
  }

  set upgrade(offered) {
    /** @type {boolean} */
    this.offersUpgrade = offered;
  }

  /**
   * @param {string} name
   * @returns {string | string[] | undefined}
   */
  get(name) {
    const key = name.toLowerCase();
    return this.headers[key === 'referrer' ? 'referer' : key];
  }

  /**
   * @param {string} name
   * @returns {string | string[] | undefined}
   */
  header(name) {
    return this.get(name);
  }

  /**
   * @param {...(string | string[])} types as in "json", "text/html" or "text/*"
   * @returns {string | false} the first that the body has
   */
  is(...types) {
    const matching = [this.mediaType, this.mediaType.replace(/\/.*/, '/*')];
    return types.flat().find((type) => matching.includes(mediaTypeOf(type))) ?? false;
  }
}

/**
 * The router appends the address that it saw. Earlier ones come from the caller, and may be false.
 * @param {http.IncomingMessage} request
 * @returns {string | undefined}
 */
function clientAddress({ headers }) {
  const chain = headers['x-forwarded-for']?.toString();
  return chain?.slice(chain.lastIndexOf(',') + 1).trim();
}

module.exports = { Request, clientAddress };
