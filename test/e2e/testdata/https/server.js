const { createHash } = require('node:crypto');

let waiting;
const server = require('node:http').createServer(async (request, response) => {
  const body = createHash('sha256');
  for await (const piece of request) body.update(piece);
  if (request.url === '/stream') {
    waiting = response.writeHead(200);
    return waiting.write('first\n');
  }
  if (request.url === '/finish') waiting.end('last\n');
  if (request.url === '/digest') return response.end(body.digest('hex'));
  response.end([request.socket.encrypted ? 'https' : 'http', request.url, request.headers.forwarded].join(' '));
});
server.on('upgrade', (request, socket) => {
  const key = request.headers['sec-websocket-key'] + '258EAFA5-E914-47DA-95CA-C5AB0DC85B11';
  socket.write('HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n' +
    `Sec-WebSocket-Accept: ${createHash('sha1').update(key).digest('base64')}\r\n\r\n`);
  socket.once('data', () => socket.write(Buffer.from('\x81\x04pong', 'latin1')));
  socket.on('error', () => {});
});
server.listen(process.env.PORT);
