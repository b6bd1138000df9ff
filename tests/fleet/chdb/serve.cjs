// SPDX-License-Identifier: MIT
// Puts today's ClickHouse engine, which npm has as a library, behind the little of ClickHouse's
// HTTP interface that a collector uses. Statements reach the engine unchanged, except that rows
// pass through a file. Prints its port.
const { mkdirSync, readFileSync, rmSync, writeFileSync } = require('node:fs');
const { createServer } = require('node:http');
const { resolve } = require('node:path');
const { inflateSync } = require('node:zlib');
const { Session } = require('chdb');

const folder = resolve(process.argv[2]);
mkdirSync(folder, { recursive: true });
const session = new Session(`${folder}/data`);
const rows = `${folder}/rows`;

function run(parameters, body) {
  for (const [name, value] of parameters) {
    if (name === 'database') session.query(`USE ${value}`);
    else if (name !== 'query' && name !== 'wait_end_of_query') session.query(`SET ${name} = ${value}`);
  }
  if (parameters.has('query')) {
    writeFileSync(rows, inflateSync(body));
    return session.query(parameters.get('query').replace(' FORMAT ', ` FROM INFILE '${rows}' FORMAT `));
  }
  const sql = body.toString();
  if (!sql.endsWith(' FORMAT RowBinary')) return session.query(sql, 'TabSeparated');
  rmSync(rows, { force: true });
  session.query(sql.replace(/ FORMAT RowBinary$/, ` INTO OUTFILE '${rows}' FORMAT RowBinary`));
  return readFileSync(rows);
}

const server = createServer(async (request, response) => {
  const chunks = [];
  for await (const chunk of request) chunks.push(chunk);
  try {
    response.end(run(new URL(request.url, 'http://localhost').searchParams, Buffer.concat(chunks)));
  } catch (error) {
    response.writeHead(500).end(error.message);
  }
});
server.listen(0, '127.0.0.1', () => console.log(server.address().port));
