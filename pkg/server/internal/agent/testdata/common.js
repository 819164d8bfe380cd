const { spawn } = require('node:child_process');
const { createHash } = require('node:crypto');
const fs = require('node:fs');
const { setTimeout: sleep } = require('node:timers/promises');

const mode = process.env.MODE;
let running = 0;
let most = 0;

async function awaitFile(file) {
  while (!fs.existsSync(file)) await sleep(10);
}

const actions = {
  mode: () => mode,
  variable: ({ query }) => process.env[query.name] ?? 'unset',
  read: ({ query }) => fs.readFileSync(process.env[query.dir] + query.file),
  digest: ({ rawBody }) => createHash('sha256').update(rawBody).digest('hex'),
  async *events({ query }) {
    yield 'first\n';
    await awaitFile(query.file);
    if (query.fail) throw new Error('in mid-stream');
    yield 'second\n';
  },
  async overlap() {
    most = Math.max(most, ++running);
    await sleep(50);
    running--;
    return String(most);
  },
  throw({ query }) {
    throw new Error('é'.repeat(query.size) + ' a+b is wrong');
  },
  exit() {
    console.log('last words');
    process.exit(3);
  },
  child: () => String(spawn('sh', ['-c', 'trap "" TERM; exec sleep 600'], { stdio: 'inherit' }).pid),
  spin() {
    console.log('spinning');
    for (;;);
  },
  flood({ query }) {
    for (let n = 0; n < query.lines; n++) console.log('x'.repeat(query.size));
    return 'done';
  },
};

module.exports = async ({ request }) => ({ status: 200, body: await actions[request.path.slice(1)](request) });
