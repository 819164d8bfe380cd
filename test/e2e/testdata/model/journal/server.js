require('http').createServer((_, response) => response.end(process.env.VERSION)).listen(process.env.PORT);
