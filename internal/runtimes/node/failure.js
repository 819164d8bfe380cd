// Formats errors for a function's author.
'use strict';

const fs = require('node:fs');
const path = require('node:path');
const { pathToFileURL } = require('node:url');
const { inspect } = require('node:util');

const MAX_HEADER_BYTES = 8000;
const MISSING_MODULE = /^Cannot find (?:module|package) '(.+?)'(?: imported from (.+))?/;

/** @type {Record<string, string>} what to use in place of each of Fission's folders that is not here */
let missingFolders = {};

/** An error in how a function is written or deployed. It is shown without a stack. */
class UserError extends Error {}

/** A request that is refused before the function runs. */
class RequestError extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * @param {unknown} error
 * @param {string} root the folder that file names start from
 * @returns {string} the error and its stack, without the frames of Node and of this runtime
 */
function describe(error, root) {
  if (error instanceof UserError) return error.message;
  const plain = error instanceof Error && error.cause === undefined && error.stack;
  const lines = (plain || inspect(error)).split('\n')
    .filter((line) => !line.includes(`${__dirname}/`) && !/^\s+at (.*\()?node:|^node:internal/.test(line));
  return lines.join('\n').replaceAll(`${pathToFileURL(root)}/`, '').replaceAll(`${root}/`, '');
}

/**
 * @param {unknown} error
 * @param {import('./main').LoadRequest} request
 * @returns {string}
 */
function describeLoadFailure(error, request) {
  const root = request.folders.length > 0 ? request.root ?? request.path : path.dirname(request.path);
  const missing = MISSING_MODULE.exec(Object(error).message);
  if (!missing) {
    const description = describe(error, root);
    // Node quotes the faulty line, where a UTF-16 byte order mark shows as two replacement characters.
    const utf16 = /^(.+):1\n\uFFFD\uFFFD/.exec(description);
    return utf16 ? `${utf16[1]} is saved as UTF-16. Save it as UTF-8.` : description;
  }
  const [, name, importer] = missing;
  const place = importer ? `${path.relative(root, importer)}${lineOfImport(importer, name)}\n` : '';
  const fix = /^[./]/.test(name)
    ? 'To include other files, deploy their folder with --deploy.'
    : 'List it in package.json, and deploy the folder with --src.';
  return `${place}${describe(error, root)}\n${fix}`;
}

/**
 * @param {unknown} error
 * @returns {string | undefined} the module that is missing, if the agent can install it for the environment
 */
function suppliedModuleFor(error) {
  const name = MISSING_MODULE.exec(Object(error).message)?.[1].split('/')[0];
  return name && Object.hasOwn(require('./supplied.json'), name) ? name : undefined;
}

/**
 * Node does not tell on which line an ES module imports what is missing.
 * @param {string} importer
 * @param {string} name a package's, or a file's whole path
 * @returns {string} as in ":3"
 */
function lineOfImport(importer, name) {
  const lines = fs.existsSync(importer) ? fs.readFileSync(importer, 'utf8').split('\n') : [];
  const imports = lines.map((line) => /\b(?:import|from)\W*['"](.+?)['"]/.exec(line)?.[1]);
  const index = imports.findIndex((imported) => imported?.includes(path.basename(name)));
  return index < 0 ? '' : `:${index + 1}`;
}

/**
 * Node gives the place of an ES module's syntax error only if nothing catches it.
 * @param {unknown} error
 * @returns {boolean}
 */
function hidesLocation(error) {
  if (!(error instanceof SyntaxError)) return false;
  return /^SyntaxError: .*\n\s+at .*node:internal\/modules\/esm/.test(error.stack ?? '');
}

/** @param {Record<string, string>} advice by folder */
function adviseOnFolders(advice) {
  missingFolders = advice;
}

/**
 * @param {string} description
 * @returns {string} with what to use instead, if it is about a file in a missing folder
 */
function withAdvice(description) {
  if (!/no such file|cannot find/i.test(description)) return description;
  const named = Object.keys(missingFolders).find((folder) => new RegExp(`[\\s'"]${folder}\\b`).test(description));
  return named ? `${description}\n${missingFolders[named]}` : description;
}

/**
 * Logs a function's failure, and returns the headers that carry it to the router.
 * @param {unknown} error
 * @param {import('node:http').IncomingMessage} request
 * @param {string} root
 * @returns {Record<string, string>}
 */
function reportFailure(error, request, root) {
  const description = withAdvice(describe(error, root));
  const id = request.headers['x-fission-request-id'];
  console.error(id ? `Request ${id} failed:\n${description}` : description);
  // Converting to bytes and back replaces a split surrogate pair, on which encodeURIComponent would throw.
  const escaped = encodeURIComponent(Buffer.from(description.slice(0, MAX_HEADER_BYTES)).toString());
  return { 'X-Fission-Error': escaped.slice(0, MAX_HEADER_BYTES).replace(/%.?$/, '') };
}

module.exports = {
  UserError, RequestError, adviseOnFolders, describeLoadFailure, hidesLocation, reportFailure, suppliedModuleFor,
};
