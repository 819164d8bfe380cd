const http = require('node:http');
const { WebSocketServer } = require('ws');
const { shout } = require('./common.cjs');

const server = http.createServer(require('./express.cjs'));
new WebSocketServer({ server }).on('connection', shout);

module.exports = server;
