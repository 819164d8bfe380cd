const built = require('node:fs').readFileSync('built.txt', 'utf8');
require('node:http').createServer((request, response) => response.end(built)).listen(process.env.PORT);
