const { db, release, insert } = require('./db.js');

db.exec('begin immediate');
db.exec('create table if not exists rows (n integer primary key, id text, writer text)');
db.exec(`create table if not exists migration_${release.number} (n)`);
insert('');
if (release.flaw === 'migration') throw new Error('the migration is broken');
db.exec('commit');
