// Media types, by the short names that Express accepts.
'use strict';

/** @type {Record<string, string | undefined>} */
const TYPES = {
  css: 'text/css',
  csv: 'text/csv',
  gif: 'image/gif',
  html: 'text/html',
  jpeg: 'image/jpeg',
  jpg: 'image/jpeg',
  js: 'text/javascript',
  json: 'application/json',
  multipart: 'multipart/*',
  pdf: 'application/pdf',
  png: 'image/png',
  svg: 'image/svg+xml',
  text: 'text/plain',
  txt: 'text/plain',
  urlencoded: 'application/x-www-form-urlencoded',
  xml: 'application/xml',
  zip: 'application/zip',
};

/**
 * @param {string} name a media type, or an extension
 * @returns {string}
 */
function mediaTypeOf(name) {
  return name.includes('/') ? name : TYPES[name.replace(/^.*\./, '').toLowerCase()] ?? 'application/octet-stream';
}

/**
 * @param {string} type
 * @returns {string} with the charset in which strings are sent, if it is text and names none
 */
function withCharset(type) {
  const isText = /^(?:text\/|application\/(?:json|javascript)\b)/.test(type);
  return isText && !/charset/i.test(type) ? `${type}; charset=utf-8` : type;
}

module.exports = { mediaTypeOf, withCharset };
