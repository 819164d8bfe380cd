// Finds the file and the export that an entrypoint names.
'use strict';

const fs = require('node:fs');
const path = require('node:path');
const { pathToFileURL } = require('node:url');
const { UserError } = require('./failure');

/**
 * @typedef {import('./load').Code} Code
 * @typedef {object} Entry
 * @property {string} file
 * @property {string} folder the working directory
 * @property {string} root the folder that file names in messages start from
 * @property {string} [exported] the export that is asked for
 * @property {string} [fallback] the export to use if there is no default one
 */

const EXTENSIONS = ['.js', '.mjs', '.cjs'];
const TYPESCRIPT = /\.([mc]?)tsx?$/i;
const MAX_LISTED = 30;

/**
 * @param {Code} code
 * @returns {Entry}
 */
function findEntry(code) {
  const entrypoint = code.entrypoint.replace(/^\.\//, '');
  const [name, second] = entrypoint.split('.');
  const parts = isSource(`${name}.${second}`) ? { fallback: second } : { exported: second, fallback: name };
  if (code.folders.length === 0) {
    const folder = path.dirname(code.path);
    return { file: code.path, folder, root: folder, ...parts };
  }
  const root = code.root ?? code.path;
  const { dir, name: stem, ext } = path.parse(entrypoint);
  for (const folder of code.folders) {
    // The entrypoint is FILE.EXTENSION, FILE.EXPORT or FILE, and FILE may have dots of its own.
    const readings = entrypoint ? [
      { names: isSource(entrypoint) ? compiledNames(entrypoint) : [], fallback: ext.slice(1) },
      { names: fileNames(name), exported: parts.exported },
      { names: [...fileNames(entrypoint), entrypoint] },
      { names: fileNames(path.join(dir, stem)), exported: ext.slice(1) },
    ] : [{ names: defaultFiles(folder) }];
    for (const { names, ...exports } of readings) {
      const file = names.map((relative) => path.join(folder, relative)).find(isFile);
      if (file) return { file, folder, root, ...exports };
    }
  }
  // One TypeScript file becomes a folder when it is built: the source, the script and its map.
  const [folder] = code.folders;
  const names = fs.readdirSync(folder);
  const script = names.length === 3 && names.find((each) => names.includes(`${each}.map`));
  if (script) return { file: path.join(folder, script), folder, root, ...parts };
  throw missingFile(code, name);
}

/**
 * @param {string} name
 * @returns {boolean}
 */
function isSource(name) {
  return isScript(name) || TYPESCRIPT.test(name);
}

/**
 * @param {string} name
 * @returns {boolean}
 */
function isScript(name) {
  return EXTENSIONS.includes(path.extname(name).toLowerCase());
}

/**
 * @param {string} name
 * @returns {string[]} what a build makes of a TypeScript file, and then the name itself
 */
function compiledNames(name) {
  if (!TYPESCRIPT.test(name)) return [name];
  return [name.replace(TYPESCRIPT, '.$1js'), name.replace(TYPESCRIPT, '.mjs'), name];
}

/**
 * @param {Code} code
 * @param {string} name
 * @returns {UserError}
 */
function missingFile(code, name) {
  const problem = name
    ? `The entrypoint "${code.entrypoint}" names the file ${name}.js, which is not in the package.`
    : 'The package has no script at its top.';
  const found = listFiles(code.folders[0], '');
  const shown = found.slice(0, MAX_LISTED).join(', ') + (found.length > MAX_LISTED ? ', ...' : '');
  const fix = "Set --entrypoint to FILE or FILE.EXPORT, without the file's extension.";
  return new UserError(`${problem} Files found: ${shown || 'none'}\n${fix}`);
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
 * @returns {string[]} in the order in which Fission tries them, and then where apps have their entry
 */
function defaultFiles(folder) {
  const names = fs.readdirSync(folder).sort();
  const scripts = names.filter(isScript);
  const code = scripts.filter((name) => !name.includes('.config.'));
  if (code.length === 1 && scripts.length === 1) return scripts;
  const manifest = names.includes('package.json') ? require(path.join(folder, 'package.json')) : {};
  const started = /^(?:node|tsx) +([\w./-]+)$/.exec(manifest.scripts?.start)?.[1];
  const stated = (/** @type {any} */ name) => (name ? [...compiledNames(name), ...fileNames(name)] : []);
  const ofApps = [...stated(started), ...['src/index', 'src/server', 'src/main', 'src/app'].flatMap(fileNames)];
  return [...stated(manifest.main), ...fileNames('index'), 'main.js', ...code, ...ofApps, ...scripts];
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
 * @returns {Promise<{ module: any }>} wrapped, because a Fastify app has a "then"
 */
async function importFile(file) {
  try {
    return { module: require(file) };
  } catch (error) {
    const { code } = Object(error);
    if (code !== 'ERR_REQUIRE_ESM' && code !== 'ERR_REQUIRE_ASYNC_MODULE') throw error;
    return { module: await import(pathToFileURL(file).href) };
  }
}

/**
 * @param {any} module
 * @param {Entry} entry
 * @returns {Function | undefined}
 */
function findFunction(module, { exported, fallback }) {
  if (exported) return namedExport(module, exported);
  return defaultExport(module) ?? (fallback ? namedExport(module, fallback) : undefined);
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
  return [module?.[name], module?.default?.[name]].find(isFunction);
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
 * @param {string} kind
 * @returns {UserError}
 */
function missingExport(module, file, wanted, kind) {
  const names = Object.keys(module ?? {}).filter((name) => name !== 'default' && isFunction(module[name]));
  const stem = file.replace(/\.\w+$/, '');
  const choices = [...(defaultExport(module) ? [stem] : []), ...names.map((name) => `${stem}.${name}`)];
  const problem = wanted
    ? `${file} exports no function "${wanted}".`
    : `${file} has no function as its default export${kind ? '' : ', exports no app, and did not call listen()'}.`;
  const fix = choices.length > 0
    ? `Set --entrypoint to one of: ${choices.join(', ')}`
    : 'Export one, as in: module.exports = async (context) => ({ status: 200, body: "hello" })';
  const kinds = kind || wanted ? '' : '\nFor a Lambda handler, set --kind lambda. For a server, set --kind app.';
  return new UserError(`${problem}\n${fix}${kinds}`);
}

module.exports = { findEntry, findFunction, importFile, missingExport };
