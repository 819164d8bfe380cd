const express = require('express');
const { db, release, insert } = require('./db.js');

if (release.flaw === 'start') throw new Error('the start is broken');
setInterval(() => insert(''), 50);
const column = (query) => db.prepare(query).all().map((row) => Object.values(row)[0]);

express()
  .get('/', (request, response) => response.status(release.flaw === 'check' ? 500 : 200).end())
  .post('/rows', express.text(), (request, response) => {
    insert(request.body);
    response.send(`${release.number}`);
  })
  .post('/report', (request, response) => response.json({
    integrity: column('pragma integrity_check'),
    tables: column('select name from sqlite_master'),
    rows: db.prepare('select id, writer from rows order by n').all(),
  }))
  .listen(process.env.PORT);
