// Lets an editor attach, and makes each script name the source file that it is a copy of.
'use strict';

const fs = require('node:fs');
const inspector = require('node:inspector');
const path = require('node:path');
const { pathToFileURL } = require('node:url');

/**
 * @param {string} root holds this instance's own copy of the code
 * @param {{ port: number, source: string }} debug
 */
function listenForDebugger(root, { port, source }) {
  nameSources(root, source);
  inspector.open(port, '127.0.0.1');
}

/**
 * @param {string} folder
 * @param {string} source
 */
function nameSources(folder, source) {
  for (const entry of fs.readdirSync(folder, { withFileTypes: true })) {
    const [file, original] = [path.join(folder, entry.name), path.join(source, entry.name)];
    if (entry.isDirectory() && entry.name !== 'node_modules') nameSources(file, original);
    if (!entry.isFile() || !/\.[cm]?js$/i.test(file)) continue;
    let comments = `\n//# sourceURL=${pathToFileURL(original)}\n`;
    // An editor would look for a compiled file's map beside the source, where there is none.
    if (fs.existsSync(`${file}.map`)) {
      comments += `//# sourceMappingURL=data:application/json;base64,${fs.readFileSync(`${file}.map`, 'base64')}\n`;
    }
    if (!fs.readFileSync(file, 'utf8').endsWith(comments)) fs.appendFileSync(file, comments);
  }
}

module.exports = { listenForDebugger };
