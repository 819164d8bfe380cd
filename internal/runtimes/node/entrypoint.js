// Finds and imports the function that an entrypoint names.
'use strict';

const fs = require('node:fs');
const path = require('node:path');
const { pathToFileURL } = require('node:url');
const { UserError } = require('./failure');

/**
 * @typedef {Pick<import('./main').LoadRequest, 'path' | 'folders' | 'entrypoint'>} Code
 * @typedef {{ handler: Function, file: string, root: string }} Loaded
 */

const EXTENSIONS = ['.js', '.mjs', '.cjs'];
const MAX_LISTED = 30;

/**
 * @param {Code} code
 * @returns {Promise<Loaded>}
 */
async function loadFunction(code) {
  const [name, exported] = code.entrypoint.replace(/^\.\//, '').split('.');
  const single = code.folders.length === 0;
  const root = single ? path.dirname(code.path) : code.path;
  const { file, folder } = single ? { file: code.path, folder: root } : findFile(code, name);
  process.chdir(folder);
  const module = await importFile(file);
  let handler = exported ? namedExport(module, exported) : defaultExport(module);
  if (single && !exported) handler ??= namedExport(module, name);
  if (!handler) throw missingExport(module, path.relative(folder, file), exported);
  return { handler, file, root };
}

/**
 * @param {Code} code
 * @param {string} name
 * @returns {{ file: string, folder: string }}
 */
function findFile(code, name) {
  for (const folder of code.folders) {
    const candidates = name ? fileNames(name) : defaultFiles(folder);
    const file = candidates.map((relative) => path.join(folder, relative)).find(isFile);
    if (file) return { file, folder };
  }
  const problem = name
    ? `The entrypoint "${code.entrypoint}" names the file ${name}.js, which is not in the package.`
    : 'The package has no script at its top.';
  const found = listFiles(code.folders[0], '');
  const shown = found.slice(0, MAX_LISTED).join(', ') + (found.length > MAX_LISTED ? ', ...' : '');
  const fix = "Set --entrypoint to FILE or FILE.EXPORT, without the file's extension.";
  throw new UserError(`${problem} Files found: ${shown || 'none'}\n${fix}`);
}

/**
 * @param {string} name
 * @returns {string[]}
 */
function fileNames(name) {
  const extensions = process.env.LOAD_ESM === 'false' ? ['.js', '.cjs', '.mjs'] : EXTENSIONS;
  return [name, `${name}/index`].flatMap((stem) => extensions.map((extension) => stem + extension));
}

/**
 * @param {string} folder
 * @returns {string[]} in the order in which Fission tries them
 */
function defaultFiles(folder) {
  const names = fs.readdirSync(folder).sort();
  const scripts = names.filter((name) => EXTENSIONS.includes(path.extname(name)));
  if (scripts.length === 1) return scripts;
  const main = names.includes('package.json') && require(path.join(folder, 'package.json')).main;
  return [...(main ? [main, ...fileNames(main)] : []), ...fileNames('index'), 'main.js', ...scripts];
}

/**
 * @param {string} file
 * @returns {boolean}
 */
function isFile(file) {
  try {
    return fs.statSync(file).isFile();
  } catch {
    return false;
  }
}

/**
 * @param {string} root
 * @param {string} folder
 * @returns {string[]} the files nearest the top first
 */
function listFiles(root, folder) {
  const entries = fs.readdirSync(path.join(root, folder), { withFileTypes: true })
    .filter((entry) => entry.name !== 'node_modules');
  const files = entries.filter((entry) => !entry.isDirectory()).map((entry) => path.join(folder, entry.name));
  for (const entry of entries) {
    if (files.length > MAX_LISTED) break;
    if (entry.isDirectory()) files.push(...listFiles(root, path.join(folder, entry.name)));
  }
  return files;
}

/**
 * Tries require first, as it is several times quicker than import.
 * @param {string} file
 * @returns {Promise<any>}
 */
async function importFile(file) {
  try {
    return require(file);
  } catch (error) {
    const { code } = Object(error);
    if (code !== 'ERR_REQUIRE_ESM' && code !== 'ERR_REQUIRE_ASYNC_MODULE') throw error;
    return import(pathToFileURL(file).href);
  }
}

/**
 * @param {any} module
 * @returns {Function | undefined}
 */
function defaultExport(module) {
  return [module, module?.default, module?.default?.default].find(isFunction);
}

/**
 * @param {any} module
 * @param {string} name
 * @returns {Function | undefined}
 */
function namedExport(module, name) {
  // In "index.js" the second part is an extension, not an export.
  const whole = EXTENSIONS.includes(`.${name}`) && defaultExport(module);
  return [module?.[name], module?.default?.[name], whole].find(isFunction);
}

/**
 * @param {unknown} value
 * @returns {boolean}
 */
function isFunction(value) {
  return typeof value === 'function';
}

/**
 * @param {any} module
 * @param {string} file
 * @param {string | undefined} wanted
 * @returns {UserError}
 */
function missingExport(module, file, wanted) {
  const names = Object.keys(module ?? {}).filter((name) => name !== 'default' && isFunction(module[name]));
  const stem = file.replace(/\.\w+$/, '');
  const choices = [...(defaultExport(module) ? [stem] : []), ...names.map((name) => `${stem}.${name}`)];
  const problem = wanted ? `${file} exports no function "${wanted}".` : `${file} has no function as its default export.`;
  const fix = choices.length > 0
    ? `Set --entrypoint to one of: ${choices.join(', ')}`
    : 'Export one, as in: module.exports = async (context) => ({ status: 200, body: "hello" })';
  return new UserError(`${problem}\n${fix}`);
}

module.exports = { loadFunction };
