// Holds exchanges to GitHub's own descriptions of its APIs. Reads one a line, and writes the whole answer and the faults.
// The stand-in gives the fields that mean something. The other required ones are made up here.
const { readFileSync } = require("node:fs");
const { createInterface } = require("node:readline");
const Ajv = require("ajv");
const addFormats = require("ajv-formats");
const { buildClientSchema, graphqlSync } = require("graphql");

const load = (file) => JSON.parse(readFileSync(`${process.env.NODE_PATH}/@octokit/${file}`, "utf8"));
const rest = load("openapi/generated/ghes-3.19.json");
const graph = buildClientSchema(load("graphql-schema/schema.json"), { assumeValid: true });
const ajv = addFormats(new Ajv({ strict: false, logger: false, validateSchema: false, code: { optimize: false } }));

// Any operation can end in these, though few descriptions say so.
const GENERAL_FAILURES = [401, 403, 404, 429, 502];
const FILLERS = { uri: "https://example.com/", email: "a@example.com", "date-time": "2020-01-01T00:00:00Z" };

const resolved = (node) =>
  node.$ref ? resolved(node.$ref.split("/").slice(1).reduce((parent, key) => parent[key], rest)) : node;

// OpenAPI allows `nullable` without a type, and beside an `enum` that lacks null. JSON Schema does not.
function asJsonSchema(node) {
  if (Array.isArray(node)) return node.map(asJsonSchema);
  if (node === null || typeof node !== "object") return node;
  const { nullable, example: _, ...others } = resolved(node);
  const schema = Object.fromEntries(Object.entries(others).map(([key, value]) => [key, asJsonSchema(value)]));
  return nullable ? { anyOf: [{ type: "null" }, schema] } : schema;
}

const validators = new Map();

function check(schema, value, where, faults) {
  if (!validators.has(schema)) validators.set(schema, ajv.compile(asJsonSchema(schema)));
  const validate = validators.get(schema);
  if (!validate(value)) faults.push(ajv.errorsText(validate.errors, { dataVar: where }));
}

// Also finds the fields that the description lacks, which its schemas would let through.
function completed(node, given, where, faults) {
  const schema = resolved(node);
  if (given === null || (given === undefined && schema.nullable)) return null;
  if (schema.type === "array") return (given ?? []).map((item) => completed(schema.items, item, where, faults));
  if (schema.type !== "object") {
    const filler = { string: FILLERS[schema.format] ?? "x", boolean: false }[schema.type];
    return given ?? schema.enum?.[0] ?? filler ?? 0;
  }
  const whole = {};
  for (const key of new Set([...Object.keys(given ?? {}), ...(schema.required ?? [])])) {
    if (schema.properties?.[key]) whole[key] = completed(schema.properties[key], given?.[key], `${where}/${key}`, faults);
    else faults.push(`${where}/${key} is not described`);
  }
  return whole;
}

const routes = Object.keys(rest.paths).map((template) => ({
  template,
  pattern: new RegExp(`^/api/v3${template.replaceAll(/\{([^}]+)\}/g, "([^/]+)")}$`),
  names: [...template.matchAll(/\{([^}]+)\}/g)].map((match) => match[1]),
}));

function checkParameters(operation, place, pairs, faults) {
  for (const [name, text] of pairs) {
    const parameter = operation.parameters?.map(resolved).find((it) => it.in === place && it.name === name);
    if (!parameter) faults.push(`the parameter ${name} is not described`);
    else check(parameter.schema, parameter.schema.type === "integer" ? Number(text) : text, name, faults);
  }
}

function restAnswer({ method, target, body, status, answer }, faults) {
  const { pathname, searchParams } = new URL(target, "http://localhost");
  const matching = routes.filter((it) => it.pattern.test(pathname) && rest.paths[it.template][method]);
  const [route] = matching.toSorted((one, other) => one.names.length - other.names.length);
  if (!route) throw new Error("the operation is not described");
  const operation = rest.paths[route.template][method];
  const values = pathname.match(route.pattern).slice(1);
  checkParameters(operation, "path", route.names.map((name, at) => [name, values[at]]), faults);
  checkParameters(operation, "query", searchParams, faults);

  const jsonOf = (message) => message && resolved(message).content?.["application/json"]?.schema;
  const bodySchema = jsonOf(operation.requestBody);
  if (bodySchema) {
    check(bodySchema, body, "body", faults);
    completed(bodySchema, body, "body", faults);
  } else if (body !== null) faults.push("the operation takes no body");

  const general = GENERAL_FAILURES.includes(status) ? rest.components.schemas["basic-error"] : undefined;
  const schema = jsonOf(operation.responses[status]) ?? general;
  if (!schema) throw new Error(`the status ${status} is not described`);
  const whole = completed(schema, answer, "answer", faults);
  check(schema, whole, "answer", faults);
  return whole;
}

// The query is run on the stand-in's data, so that only what it asks for comes back.
function graphAnswer({ body, answer }, faults) {
  const rootValue = answer.data ?? {};
  const result = graphqlSync({ schema: graph, source: body.query, variableValues: body.variables, rootValue });
  faults.push(...(result.errors ?? []).map((error) => error.message));
  return answer.data ? result : answer;
}

createInterface({ input: process.stdin }).on("line", (line) => {
  const exchange = JSON.parse(line);
  const faults = [];
  let { answer } = exchange;
  try {
    answer = (exchange.target === "/api/graphql" ? graphAnswer : restAnswer)(exchange, faults);
  } catch (error) {
    faults.push(error.message);
  }
  console.log(JSON.stringify([answer, faults.map((fault) => `${exchange.method} ${exchange.target}: ${fault}`)]));
});
