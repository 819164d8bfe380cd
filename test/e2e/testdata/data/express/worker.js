const { insert } = require('./db.js');

setInterval(() => insert(''), 50);
