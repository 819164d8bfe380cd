// What the sample apps share. Each has the routes that checkHTTP and checkWebSocket call.
const { createHash } = require('node:crypto');
const { EventEmitter, once } = require('node:events');
const { Readable } = require('node:stream');

const signals = new EventEmitter();

exports.proceed = () => String(signals.emit('proceed'));

exports.steps = () => Readable.from((async function* () {
  const proceeding = once(signals, 'proceed');
  yield 'first\n';
  await proceeding;
  yield 'second\n';
})(), { objectMode: false });

exports.digest = async (chunks) => {
  const hash = createHash('sha256');
  for await (const chunk of chunks) hash.update(chunk);
  return hash.digest('hex');
};

exports.digestOfUpload = (request) => new Promise((resolve, reject) => {
  const form = require('busboy')({ headers: request.headers });
  request.pipe(form.on('file', (_, file) => resolve(exports.digest(file))).on('error', reject));
});

exports.shout = (ws) => ws.on('message', (text) => ws.send(String(text).toUpperCase()));
