// Node 22 has SQLite built in. For an older one, the test names a driver in package.json.
const driver = Object.keys(require('./package.json').dependencies).find((name) => name !== 'express');
const Database = driver ? require(driver) : require('node:sqlite').DatabaseSync;
const release = require('./release.json');

const db = new Database('shop.db');
db.exec('pragma busy_timeout = 60000; pragma journal_mode = wal');
const writer = `${release.number} ${require('crypto').randomUUID()}`;
const insert = (id) => db.prepare('insert into rows (id, writer) values (?, ?)').run(id, writer);
module.exports = { db, release, insert };
