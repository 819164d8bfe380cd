const fastify = require('fastify')();
const { digestOfUpload, proceed, shout, steps } = require('./common.cjs');

fastify.register(require('@fastify/websocket'));
fastify.register(async (app) => app.get('/shout', { websocket: true }, shout));
fastify.addContentTypeParser('multipart/form-data', (request, body, done) => done(null));
fastify.all('/origin', (request) => `${request.ip} ${request.protocol}://${request.host}${request.originalUrl}`);
fastify.get('/cookies', (request, reply) => reply.header('set-cookie', ['a=1', 'b=2']).send());
fastify.post('/upload', (request) => digestOfUpload(request.raw));
fastify.get('/stream', (request, reply) => reply.send(steps()));
fastify.get('/proceed', proceed);

module.exports = fastify;
