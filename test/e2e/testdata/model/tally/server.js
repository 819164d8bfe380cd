// Counts each request with a body in its keyed state, and answers with its version and the count.
const fs = require('fs');
const version = fs.readFileSync('version.txt', 'utf8').trim();
if (version === 'broken') throw new Error('broken');

async function count(add) {
  if (!process.env.FISSION_STATE_TOKEN_PATH) return 'off';
  const { namespace, keyspace, token } = JSON.parse(fs.readFileSync(process.env.FISSION_STATE_TOKEN_PATH));
  const url = `${process.env.FISSION_STATE_URL}/v1/state/count`;
  const headers = {
    Authorization: `Bearer ${token}`, 'X-Fission-State-Namespace': namespace, 'X-Fission-State-Keyspace': keyspace,
  };
  if (add) await fetch(url, { method: 'PUT', headers, body: add });
  const found = await fetch(url, { headers });
  if (found.status === 404) return 0;
  return found.ok ? found.headers.get('X-Fission-State-Version') : found.text();
}

require('http').createServer(async (request, response) => {
  response.end(`${version} ${await count(Buffer.concat(await request.toArray()).toString())}`);
}).listen(process.env.PORT);
