// Two workers share a fixed port on all addresses, which opens after one for metrics.
const cluster = require('cluster');
const http = require('http');

const get = (url) => fetch(url).then((response) => response.text());
if (cluster.isPrimary) {
  http.createServer((_, response) => response.end('metrics')).listen(9090, () => [cluster.fork(), cluster.fork()]);
} else {
  const server = http.createServer(async (request, response) => {
    if (request.url === '/name') return response.end(process.env.NAME);
    const { address, port } = server.address();
    const calls = [get('http://127.0.0.1:3000/name'), get('http://localhost:3000/name'), get('http://localhost:9090')];
    response.end([...(await Promise.all(calls)), address.replace('::ffff:', ''), port].join(' '));
  }).listen(3000);
}
