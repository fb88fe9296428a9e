// A worker for onnxruntime-web under Node. It follows docs/protocol.md and shares no code with the Python one.
"use strict";
const fs = require("node:fs");
const path = require("node:path");
const { createRequire } = require("node:module");

// Optimising the WebAssembly costs several times what tiny models gain from it, and changes no result.
require("node:v8").setFlagsFromString("--no-wasm-tier-up --no-wasm-dynamic-tiering");

// Descriptor 1 is for frames alone. Merely reading `process.stdout` would make it non-blocking, and break large frames.
Object.defineProperty(process, "stdout", { value: process.stderr });

const PREFIX = 16;
const ARRAYS = {
  bool: Uint8Array, int8: Int8Array, uint8: Uint8Array, int16: Int16Array, uint16: Uint16Array,
  int32: Int32Array, uint32: Uint32Array, int64: BigInt64Array, uint64: BigUint64Array,
  float16: globalThis.Float16Array ?? Uint16Array, float32: Float32Array, float64: Float64Array,
  int4: Uint8Array, uint4: Uint8Array,
};
const REFUSALS = new RegExp(
  "ERROR_CODE: 9,|Could not find an implementation|Unsupported model IR version|is till opset" +
    "|No Op registered for|is not a registered function/op|is not currently registered or supported" +
    "|Failed to construct locale" +
    "|InsertedPrecisionFreeCast.*Mismatched attribute type|Invalid tensor data type" +
    "|(QLinearMatmul|MatmulInteger) : input1? (zero point|scale) must be a scalar" +
    "|should have no zero point or all zero points should be 0|Input X must be 4D \\(N, C, H, W\\)",
);
const LACKS = /[Uu]nsupported|not support/; // This is said of the runtime's own faults too.
const BINDING_LIMITS = /unsupported data type|Unsupported type|non-tensor|invalid data type/i;
const SOURCE_PLACE = /\/\S+\.(h|cc|cpp):\d+ ([\w:<>,&*~ ]+\([^()]*\)( const)?( \[.*?\])? )?/g;

class Uncarried extends Error {}

function read(size) {
  const buffer = Buffer.alloc(size);
  for (let done = 0; done < size; ) {
    const count = fs.readSync(0, buffer, done, size - done, null);
    if (count === 0) process.exit(0);
    done += count;
  }
  return buffer;
}

function write(buffer) {
  for (let done = 0; done < buffer.length; ) done += fs.writeSync(1, buffer, done);
}

function readFrame() {
  const prefix = read(PREFIX);
  const header = JSON.parse(read(prefix.readUInt32LE(4)).toString());
  return [header, read(Number(prefix.readBigUInt64LE(8)))];
}

function writeFrame(header, parts = []) {
  const text = Buffer.from(JSON.stringify(header));
  const payload = Buffer.concat(parts);
  const prefix = Buffer.alloc(PREFIX, "DTCK");
  prefix.writeUInt32LE(text.length, 4);
  prefix.writeBigUInt64LE(BigInt(payload.length), 8);
  write(Buffer.concat([prefix, text, payload]));
}

function tensorFrom(ort, entry, payload) {
  if (entry === null || Array.isArray(entry)) throw new Uncarried("The binding takes no sequences or optionals.");
  const bytes = payload.subarray(entry.offset, entry.offset + entry.size);
  if (entry.dtype === "string") {
    let end = 0;
    const texts = entry.lengths.map((length) => bytes.toString("utf8", end, (end += length)));
    if (texts.some((text) => text.includes("\0"))) throw new Uncarried("The binding ends a string at a NUL.");
    return new ort.Tensor("string", texts, entry.shape);
  }
  if (!(entry.dtype in ARRAYS)) throw new Uncarried(`The binding takes no ${entry.dtype} tensors.`);
  return new ort.Tensor(entry.dtype, new ARRAYS[entry.dtype](new Uint8Array(bytes).buffer), entry.shape);
}

function describe(tensor, parts) {
  const offset = parts.reduce((total, part) => total + part.length, 0);
  const entry = { dtype: tensor.type, shape: tensor.dims, offset };
  if (tensor.type === "string") {
    const texts = tensor.data.map((text) => Buffer.from(text));
    entry.lengths = texts.map((text) => text.length);
    parts.push(Buffer.concat(texts));
  } else {
    parts.push(Buffer.from(tensor.data.buffer, tensor.data.byteOffset, tensor.data.byteLength));
  }
  return { ...entry, size: parts.at(-1).length };
}

async function answer(ort, level, sessions, request, payload, parts) {
  const session = sessions.get(request.session);
  if (request.op === "load") {
    const graphOptimizationLevel = request.optimize && level !== "off" ? level : "disabled";
    const options = { executionProviders: ["wasm"], graphOptimizationLevel, logSeverityLevel: 4 };
    sessions.set(request.session, await ort.InferenceSession.create(new Uint8Array(payload), options));
  } else if (request.op === "release") {
    sessions.delete(request.session);
    await session?.release();
  } else {
    if (!session) throw new Error("The model is not loaded.");
    const entries = Object.entries(request.feeds);
    if (entries.some(([name]) => !session.inputNames.includes(name))) {
      throw new Uncarried("The binding cannot feed an input that has an initializer.");
    }
    const feeds = Object.fromEntries(entries.map(([name, entry]) => [name, tensorFrom(ort, entry, payload)]));
    const results = await session.run(feeds).catch((error) => {
      // An empty optional makes the binding throw the address of a C++ exception.
      const isOptional = typeof error === "number" && session.outputMetadata?.some((port) => !port.isTensor);
      throw isOptional ? new Uncarried("The binding gives no sequences or optionals.") : error;
    });
    return { outputs: session.outputNames.map((name) => describe(results[name], parts)) };
  }
  return {};
}

// For want of a kernel, a node is replaced by its function body, whose operators may lack the type.
function isAboutAnExpansion(message, model) {
  const op = /Type Error: .*? (?:of operator|[oO]ptype) \((\w+)\)/.exec(message)?.[1];
  return op !== undefined && !model.includes(String.fromCharCode(0x22, op.length) + op);
}

function failure(error, phase, payload) {
  const message = String(error?.message ?? error).replace(SOURCE_PLACE, "").slice(0, 2000);
  const fromBinding = !message.includes("ERROR_CODE") || message.startsWith("Can't access output");
  if (error instanceof Uncarried || (fromBinding && BINDING_LIMITS.test(message))) {
    return { status: "uncarried", message };
  }
  const isSure = REFUSALS.test(message) || (phase === "load" && isAboutAnExpansion(message, payload));
  const isAboutValues = phase !== "load" && /\b(values?|index|indices)\b/i.test(message);
  if ((isSure || LACKS.test(message)) && !isAboutValues) return { status: "declined", message, doubtful: !isSure };
  return { status: "raised", message, trace: String(error?.stack ?? "") };
}

async function main() {
  write(Buffer.from("dtypecheck-worker 1\n"));
  const [start] = readFrame();
  let ort;
  try {
    ort = createRequire(path.join(process.argv[2], "worker.js"))("onnxruntime-web");
  } catch (error) {
    const missing = error.code === "MODULE_NOT_FOUND" ? "onnxruntime-web" : null;
    return writeFrame({ status: "raised", message: error.message, missing });
  }
  ort.env.wasm.numThreads = 1;
  ort.env.logLevel = "fatal";
  const level = start.options.optimize ?? "all";
  const version = ort.env.versions.web;
  writeFrame({
    status: "ok",
    version,
    platform: "node-wasm32",
    packages: { node: process.versions.node, "onnxruntime-web": version },
    has_optimizer: level !== "off",
  });
  const sessions = new Map();
  for (;;) {
    const [request, payload] = readFrame();
    const parts = [];
    try {
      writeFrame({ status: "ok", ...(await answer(ort, level, sessions, request, payload, parts)) }, parts);
    } catch (error) {
      writeFrame(failure(error, request.op, payload));
    }
  }
}

main();
