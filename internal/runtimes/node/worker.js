// Gives a fetch handler what wrangler's file promises it: variables of any type, assets, and scheduled events.
'use strict';

const fs = require('node:fs');
const path = require('node:path');
const { Readable } = require('node:stream');
const { UserError } = require('./failure');
const { mediaTypeOf, withCharset } = require('./media');

/**
 * @typedef {{ directory: string, binding?: string, notFound?: string, workerFirst?: string[] }} AssetSettings
 * @typedef {{ json?: string[], assets?: AssetSettings }} Settings
 */

/** @type {Record<string, string | undefined>} */
const MORE_TYPES = {
  '.mjs': 'text/javascript', '.map': 'application/json', '.webmanifest': 'application/manifest+json',
  '.wasm': 'application/wasm', '.ico': 'image/x-icon', '.webp': 'image/webp', '.avif': 'image/avif',
  '.woff': 'font/woff', '.woff2': 'font/woff2', '.ttf': 'font/ttf', '.mp4': 'video/mp4', '.mp3': 'audio/mpeg',
};
const NEVER_SERVED = /\/\.(?!well-known\/)|\.(?:env|key)$|\/node_modules\/|^\/(?:_worker\.js|_headers|_redirects)\b/i;
const PROJECT_FILES = /^\/(?:wrangler\.|package(?:-lock)?\.json$|specs\/)|\.[mc]?tsx?$/i;

/**
 * @param {string} glob
 * @param {string} star what a single "*" matches
 * @returns {string} a regular expression
 */
function patternOf(glob, star) {
  const wildcards = { '**/': '(?:.*/)?', '**': '.*', '*': star, '?': '[^/]' };
  return glob.replace(/\*\*\/?|[*?.+^$(){}|\\]/g, (part) => Object(wildcards)[part] ?? `\\${part}`);
}

/**
 * @param {string} glob of paths
 * @param {string} name
 * @returns {boolean}
 */
function matches(glob, name) {
  return RegExp(`^${patternOf(glob, '.*')}$`, 'is').test(name);
}

/**
 * @param {string} escaped
 * @returns {string | undefined}
 */
function decoded(escaped) {
  try {
    return decodeURIComponent(escaped);
  } catch {
    return undefined;
  }
}

class Assets {
  /** @param {AssetSettings} settings */
  constructor(settings) {
    this.settings = settings;
    this.root = path.resolve(settings.directory);
    if (!fs.existsSync(this.root)) {
      throw new UserError(`Wrangler's file names the assets in ${settings.directory}, which is not in the package.`);
    }
    const ignoreFile = path.join(this.root, '.assetsignore');
    const lines = fs.existsSync(ignoreFile) ? fs.readFileSync(ignoreFile, 'utf8').split('\n') : [];
    this.ignored = lines.map((line) => line.trim()).filter((line) => /^[^#]/.test(line)).map((line) => {
      const glob = line.replace(/^!|\/$/g, '');
      const start = glob.includes('/') ? '^/' : '/';
      const pattern = RegExp(`${start}${patternOf(glob.replace(/^\//, ''), '[^/]*')}(/|$)`);
      return { ignores: line[0] !== '!', pattern };
    });
  }

  /**
   * @param {string} name from the root, with its first slash
   * @returns {fs.Stats | undefined} for a file that may be served
   */
  #stat(name) {
    const isHidden = NEVER_SERVED.test(name) || (this.root === process.cwd() && PROJECT_FILES.test(name));
    const isIgnored = this.ignored.filter(({ pattern }) => pattern.test(name)).at(-1)?.ignores;
    if (isHidden || isIgnored || /\\|\/\//.test(name)) return undefined;
    try {
      const stats = fs.statSync(this.root + name);
      return stats.isFile() ? stats : undefined;
    } catch {
      return undefined;
    }
  }

  /**
   * @param {Request} request
   * @param {string} name
   * @param {number} status
   * @returns {Response | undefined}
   */
  #answer(request, name, status) {
    const stats = this.#stat(name);
    if (!stats) return undefined;
    const etag = `W/"${stats.size}-${Math.trunc(stats.mtimeMs)}"`;
    const type = withCharset(MORE_TYPES[path.extname(name).toLowerCase()] ?? mediaTypeOf(path.basename(name)));
    const headers = { etag, 'cache-control': 'no-cache', 'content-type': type };
    const isFresh = status === 200 && request.headers.get('if-none-match') === etag;
    if (isFresh) return new Response(null, { status: 304, headers });
    const body = request.method === 'HEAD' ? null : Object(Readable).toWeb(fs.createReadStream(this.root + name));
    return new Response(body, { status, headers: { ...headers, 'content-length': String(stats.size) } });
  }

  /**
   * @param {Request} request
   * @returns {Response | undefined} if the request names a file
   */
  find(request) {
    const { pathname, search } = new URL(request.url);
    const name = decoded(pathname);
    if (!name || !['GET', 'HEAD'].includes(request.method) || /%2f/i.test(pathname)) return undefined;
    const found = this.#answer(request, name, 200) ??
      this.#answer(request, name + (name.endsWith('/') ? 'index.html' : '.html'), 200);
    if (found || !this.#stat(`${name}/index.html`)) return found;
    return new Response(null, { status: 307, headers: { location: `./${path.posix.basename(pathname)}/${search}` } });
  }

  /**
   * @param {Request} request
   * @returns {Response | undefined} the page for paths that name no file
   */
  missing(request) {
    if (this.settings.notFound === 'single-page-application') return this.#answer(request, '/index.html', 200);
    return this.settings.notFound === '404-page' ? this.#answer(request, '/404.html', 404) : undefined;
  }

  /**
   * @param {Request} request
   * @returns {Response | undefined} unless the request is for the Worker
   */
  intercept(request) {
    const { pathname } = new URL(request.url);
    // The Worker may check who calls, so another spelling of its paths gets no file either.
    const name = decoded(pathname) ?? pathname;
    const spellings = [name, name.replace(/(?:index)?\.html$|(?<=\/)index$/, ''), `${name}.html`, `${name}index.html`];
    const first = this.settings.workerFirst ?? [];
    const isExempt = first.some((glob) => glob[0] === '!' && matches(glob.slice(1), name));
    if (!isExempt && first.some((glob) => spellings.some((spelling) => matches(glob, spelling)))) return undefined;
    const navigates = request.headers.get('sec-fetch-mode') === 'navigate' && request.method === 'GET';
    return this.find(request) ?? (navigates ? this.missing(request) : undefined);
  }

  /** @returns {{ fetch: (input: any, init?: any) => Promise<Response> }} */
  binding() {
    return {
      fetch: async (input, init) => {
        const request = input instanceof Request && !init ? input : new Request(input, init);
        return this.find(request) ?? this.missing(request) ?? new Response('Not Found', { status: 404 });
      },
    };
  }
}

/**
 * @param {string} text the settings, as JSON
 * @returns {{ bindings: Record<string, unknown>, assets?: Assets }}
 */
function loadWorker(text) {
  /** @type {Settings} */
  const settings = JSON.parse(text);
  const assets = settings.assets && new Assets(settings.assets);
  const bindings = { ...process.env };
  for (const name of settings.json ?? []) {
    try {
      bindings[name] = JSON.parse(String(process.env[name]));
    } catch {
      // It has been given another value, which stays a string.
    }
  }
  if (assets?.settings.binding) Object.assign(bindings, { [assets.settings.binding]: assets.binding() });
  return { bindings, assets };
}

module.exports = { loadWorker };
