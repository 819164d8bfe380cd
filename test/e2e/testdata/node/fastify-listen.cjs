if (require.main === module) require('./fastify.cjs').listen({ port: 3000 });
