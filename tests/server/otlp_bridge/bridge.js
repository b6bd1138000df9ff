// SPDX-License-Identifier: MIT
// conda-forge's Jaeger is older than Jaeger's own OTLP port. This stands in for that port: it reads
// OTLP with OpenTelemetry's generated code, and hands Jaeger the spans in Zipkin's format.
//
// usage: node bridge.js OWN_ADDRESS ZIPKIN_ADDRESS
const http = require('node:http');
const { opentelemetry } = require('@opentelemetry/otlp-transformer/build/src/generated/root');

const Request = opentelemetry.proto.collector.trace.v1.ExportTraceServiceRequest;
const [own, zipkin] = process.argv.slice(2);

function decode(type, body) {
  if (type === 'application/x-protobuf') return Request.decode(body);
  const idsAsBytes = (key, value) => (key.endsWith('Id') ? Buffer.from(value, 'hex') : value);
  return Request.fromObject(JSON.parse(body, idsAsBytes));
}

const hex = (bytes) => Buffer.from(bytes ?? []).toString('hex') || undefined;
const tags = (list) => Object.fromEntries(list.map(({ key, value }) => [key, `${value[value.value]}`]));

function toZipkin(span, resource) {
  const start = BigInt(span.startTimeUnixNano.toString());
  return {
    traceId: hex(span.traceId),
    id: hex(span.spanId),
    parentId: hex(span.parentSpanId),
    name: span.name,
    timestamp: Number(start / 1000n),
    duration: Number((BigInt(span.endTimeUnixNano.toString()) - start) / 1000n),
    localEndpoint: { serviceName: resource['service.name'] },
    tags: { ...resource, ...tags(span.attributes) },
  };
}

async function forward(request) {
  if (request.url !== '/v1/traces') return 404;
  const parts = [];
  for await (const part of request) parts.push(part);
  const spans = decode(request.headers['content-type'], Buffer.concat(parts)).resourceSpans.flatMap(
    ({ resource, scopeSpans }) =>
      scopeSpans.flatMap((scope) => scope.spans.map((span) => toZipkin(span, tags(resource.attributes)))),
  );
  const answer = await fetch(`http://${zipkin}/api/v2/spans`, {
    method: 'POST',
    headers: { 'Content-Type': 'application/json' },
    body: JSON.stringify(spans),
  }).catch(() => ({ status: 503 }));
  return answer.ok ? 200 : answer.status;
}

const [host, port] = own.split(':');
http
  .createServer(async (request, response) => response.writeHead(await forward(request)).end())
  .listen(Number(port), host);
