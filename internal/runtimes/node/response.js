// The commonly used part of Express's response.
'use strict';

const http = require('node:http');
const { mediaTypeOf, withCharset } = require('./media');

/**
 * @typedef {string | number | string[]} HeaderValue
 * @typedef {{ domain?: string, path?: string, maxAge?: number, expires?: Date, httpOnly?: boolean,
 *   secure?: boolean, sameSite?: string | boolean }} CookieOptions
 */

class Response extends http.ServerResponse {
  /**
   * @param {number | string} code
   * @returns {this}
   */
  status(code) {
    const number = Number(code);
    if (!Number.isInteger(number) || number < 200 || number > 999) {
      throw new RangeError(`Invalid status code: ${JSON.stringify(code)}`);
    }
    this.statusCode = number;
    return this;
  }

  /**
   * @param {number} code
   * @returns {this}
   */
  sendStatus(code) {
    return this.status(code).type('text').send(http.STATUS_CODES[code] ?? String(code));
  }

  /**
   * @param {string | Record<string, HeaderValue>} name
   * @param {HeaderValue} [value]
   * @returns {this}
   */
  set(name, value) {
    if (typeof name !== 'string') {
      for (const key of Object.keys(name)) this.set(key, name[key]);
      return this;
    }
    if (name.toLowerCase() === 'content-type') return this.setHeader(name, withCharset(String(value)));
    return this.setHeader(name, Array.isArray(value) ? value.map(String) : String(value));
  }

  /**
   * @param {string | Record<string, HeaderValue>} name
   * @param {HeaderValue} [value]
   * @returns {this}
   */
  header(name, value) {
    return this.set(name, value);
  }

  /**
   * @param {string} name
   * @returns {HeaderValue | undefined}
   */
  get(name) {
    return this.getHeader(name);
  }

  /**
   * @param {string} name
   * @param {HeaderValue} value
   * @returns {this}
   */
  append(name, value) {
    return this.set(name, [this.getHeader(name) ?? [], value].flat().map(String));
  }

  /**
   * @param {string} name a media type, or an extension
   * @returns {this}
   */
  type(name) {
    return this.set('Content-Type', mediaTypeOf(name));
  }

  /**
   * @param {string} name
   * @returns {this}
   */
  contentType(name) {
    return this.type(name);
  }

  /**
   * @param {unknown} [body] a string is HTML, bytes are a download, and the rest is JSON
   * @returns {this}
   */
  send(body) {
    if (typeof body === 'string') return finish(this, body, 'text/html; charset=utf-8');
    if (body === undefined || body === null) return finish(this, '');
    if (!ArrayBuffer.isView(body)) return this.json(body);
    return finish(this, Buffer.from(body.buffer, body.byteOffset, body.byteLength), 'application/octet-stream');
  }

  /**
   * @param {unknown} value
   * @returns {this}
   */
  json(value) {
    return finish(this, JSON.stringify(value) ?? '', 'application/json; charset=utf-8');
  }

  /**
   * @param {string} url
   * @returns {this}
   */
  location(url) {
    return this.set('Location', url.replace(/[^\x21-\x7e]+/g, encodeURIComponent));
  }

  /**
   * @param {...any} statusAndUrl the status is 302 if it is left out
   * @returns {this}
   */
  redirect(...statusAndUrl) {
    return this.location(statusAndUrl.pop()).sendStatus(statusAndUrl[0] ?? 302);
  }

  /**
   * @param {string} name
   * @param {unknown} value
   * @param {CookieOptions} [options]
   * @returns {this}
   */
  cookie(name, value, { domain, path = '/', maxAge, expires, httpOnly, secure, sameSite } = {}) {
    const parts = [
      `${name}=${encodeURIComponent(typeof value === 'object' ? `j:${JSON.stringify(value)}` : String(value))}`,
      maxAge !== undefined && `Max-Age=${Math.floor(maxAge / 1000)}`,
      domain && `Domain=${domain}`,
      `Path=${path}`,
      expires && `Expires=${expires.toUTCString()}`,
      httpOnly && 'HttpOnly',
      secure && 'Secure',
      sameSite && `SameSite=${sameSite === true ? 'Strict' : sameSite}`,
    ];
    return this.append('Set-Cookie', parts.filter(Boolean).join('; '));
  }

  /**
   * @param {string} name
   * @param {CookieOptions} [options]
   * @returns {this}
   */
  clearCookie(name, options) {
    return this.cookie(name, '', { ...options, maxAge: undefined, expires: new Date(0) });
  }
}

/**
 * @template {http.ServerResponse} R
 * @param {R} response
 * @param {string | Buffer} content
 * @param {string} [type] unless the function has chosen one
 * @returns {R}
 */
function finish(response, content, type) {
  if (response.statusCode === 204 || response.statusCode === 304) return response.end();
  const chosen = response.getHeader('content-type');
  if (chosen === undefined) {
    if (type) response.setHeader('Content-Type', type);
  } else if (content && typeof content === 'string') {
    // A string is sent as UTF-8, even by a function that has copied the request's Content-Type.
    response.setHeader('Content-Type', String(chosen).replace(/(;\s*charset=)(?!"?utf-8)[^;]*/i, '$1utf-8'));
  }
  // A Transfer-Encoding that the function copied from another response would conflict with Content-Length.
  if (response.hasHeader('transfer-encoding')) response.removeHeader('transfer-encoding');
  response.setHeader('Content-Length', Buffer.byteLength(content));
  return response.end(content);
}

/**
 * Sends one of the runtime's own answers, dropping whatever headers the function had set.
 * @param {http.ServerResponse} response
 * @param {number} status
 * @param {string} text
 * @param {Record<string, string>} [headers]
 */
function sendPlain(response, status, text, headers = {}) {
  for (const name of response.getHeaderNames()) response.removeHeader(name);
  for (const [name, value] of Object.entries(headers)) response.setHeader(name, value);
  finish(Object.assign(response, { statusCode: status, statusMessage: '' }), text, 'text/plain; charset=utf-8');
}

module.exports = { Response, finish, sendPlain };
