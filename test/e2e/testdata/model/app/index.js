// Answers every path with what the model checks: its version, its secret and the files in its folder.
const fs = require('fs');
const { version, healthy, ledger } = require('./release.js');

const namespace = process.env.FISSION_FUNCTIONS_URL.split('/').pop();

require('http').createServer((request, response) => {
  const id = request.headers['x-once'];
  try {
    fs.writeFileSync(`${__dirname}/written-in-${namespace}`, '');
  } catch {} // The folder may be read-only.
  if (id && fs.existsSync(ledger)) fs.appendFileSync(ledger, `ledger request ${id} ${version} 200\n`);
  response.writeHead(request.url === '/health' && !healthy ? 500 : 200, { 'X-Version': version });
  response.end(JSON.stringify({ version, secret: process.env.PASSWORD, files: fs.readdirSync(__dirname) }));
}).listen(3000);
