// Lets work that outlasts its request, as by waitUntil, finish before the process stops.
'use strict';

const fs = require('node:fs');

const CONTROL_FD = 4;

let pending = 0;
let stopping = false;

/** The agent waits longer for a process that says why it has not ended. */
function putOffStop() {
  stopping = true;
  fs.writeSync(CONTROL_FD, '{"finishing":true}\n');
}

/** @param {unknown} work */
function waitUntil(work) {
  if (pending++ === 0) process.on('SIGTERM', putOffStop);
  Promise.resolve(work).catch(console.error).finally(() => {
    if (--pending > 0) return;
    process.off('SIGTERM', putOffStop);
    if (stopping && process.listenerCount('SIGTERM') === 0) process.kill(process.pid, 'SIGTERM');
  });
}

module.exports = { waitUntil };
