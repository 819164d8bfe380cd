exports.handler = require('serverless-http')(require('./express.cjs'));
