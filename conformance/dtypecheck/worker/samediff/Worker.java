// A worker for SameDiff, through ND4J's ONNX importer. It follows docs/protocol.md.
// From `main` on, the file is the protocol, and would do for any runtime on the JVM.

import com.sun.jna.Function;
import com.sun.jna.NativeLibrary;
import com.sun.jna.Platform;
import java.io.*;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.*;
import java.util.regex.Pattern;
import onnx.Onnx;
import org.bytedeco.javacpp.BytePointer;
import org.bytedeco.javacpp.Loader;
import org.nd4j.autodiff.samediff.SameDiff;
import org.nd4j.imports.converters.DifferentialFunctionClassHolder;
import org.nd4j.imports.descriptors.tensorflow.TensorflowDescriptorParser;
import org.nd4j.linalg.api.buffer.DataType;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.factory.Nd4j;
import org.nd4j.samediff.frameworkimport.onnx.importer.OnnxFrameworkImporter;
import org.nd4j.shade.jackson.databind.JsonNode;
import org.nd4j.shade.jackson.databind.ObjectMapper;

public class Worker {
    static final Map<String, DataType> TYPES = Map.ofEntries(
        Map.entry("bool", DataType.BOOL), Map.entry("bfloat16", DataType.BFLOAT16),
        Map.entry("float16", DataType.HALF), Map.entry("float32", DataType.FLOAT), Map.entry("float64", DataType.DOUBLE),
        Map.entry("int8", DataType.BYTE), Map.entry("int16", DataType.SHORT),
        Map.entry("int32", DataType.INT), Map.entry("int64", DataType.LONG),
        Map.entry("uint8", DataType.UBYTE), Map.entry("uint16", DataType.UINT16),
        Map.entry("uint32", DataType.UINT32), Map.entry("uint64", DataType.UINT64));
    static final Pattern REFUSALS = Pattern.compile(
        "(?i)unsupported|not (yet |currently )?(supported|implemented)|only (\\S+ ){0,6}support|No import process defined");

    static class Uncarried extends RuntimeException {
        Uncarried(String message) { super(message); }
    }

    static class Session {
        byte[] model;
        Onnx.GraphProto graph;
        SameDiff imported;
    }

    static OnnxFrameworkImporter importer;
    static boolean keepsNames;
    static Path scratch; // The host deletes this folder, with whatever a killed worker has left in it.
    static final Map<Long, Session> sessions = new HashMap<>();

    static Map<String, Object> start(JsonNode options, String folder) {
        scratch = Path.of(folder.isEmpty() ? System.getProperty("java.io.tmpdir") : folder);
        keepsNames = options.path("names").asText().equals("keep");
        NoTensorflow.install();
        importer = newImporter();
        Nd4j.getEnvironment().setMaxThreads(1);
        DifferentialFunctionClassHolder.getInstance(); // The first model would wait for this table of operators.
        String jar = Nd4j.class.getProtectionDomain().getCodeSource().getLocation().getPath();
        String version = jar.replaceAll(".*nd4j-api-(.*)\\.jar", "$1");
        Map<String, String> packages = Map.of("java", System.getProperty("java.version"), "nd4j", version);
        return Map.of("version", version, "platform", Loader.getPlatform().replace("macosx", "macos"), "packages", packages);
    }

    // ND4J would parse the descriptions of all TensorFlow's operators, which only its TensorFlow importer reads.
    static class NoTensorflow extends TensorflowDescriptorParser {
        static void install() { DESCRIPTORS = Map.of(); }
    }

    // The importer looks for its hooks in every class that this property leads to. Only its own jars have any.
    static OnnxFrameworkImporter newImporter() {
        String whole = System.getProperty("java.class.path");
        String[] own = Arrays.stream(whole.split(File.pathSeparator))
            .filter(jar -> new File(jar).getName().startsWith("samediff-import-")).toArray(String[]::new);
        if (own.length > 0) System.setProperty("java.class.path", String.join(File.pathSeparator, own));
        try {
            return new OnnxFrameworkImporter();
        } finally {
            System.setProperty("java.class.path", whole);
        }
    }

    static Session load(byte[] model) throws IOException {
        Session session = new Session();
        Onnx.ModelProto.Builder proto = Onnx.ModelProto.parseFrom(model).toBuilder();
        if (!keepsNames) nameNodes(proto.getGraphBuilder());
        session.model = keepsNames ? model : proto.build().toByteArray();
        session.graph = proto.getGraph();
        for (List<Onnx.ValueInfoProto> ports : List.of(session.graph.getInputList(), session.graph.getOutputList()))
            for (Onnx.ValueInfoProto port : ports)
                if (!port.getType().hasTensorType()) throw new Uncarried("The binding has no sequences or optionals.");
        return session;
    }

    // The importer skips a node that has no name, and calls some results by their node's. That would hide all else.
    static void nameNodes(Onnx.GraphProto.Builder graph) {
        for (Onnx.NodeProto.Builder node : graph.getNodeBuilderList()) {
            if (node.getName().isEmpty()) node.setName(node.getOutputList().stream().filter(name -> !name.isEmpty()).findFirst().orElse(""));
            for (Onnx.AttributeProto.Builder attribute : node.getAttributeBuilderList())
                if (attribute.hasG()) nameNodes(attribute.getGBuilder());
        }
    }

    static List<Object> run(Session session, JsonNode entries, byte[] payload, ByteArrayOutputStream data) throws IOException {
        if (session == null) throw new IllegalStateException("The model is not loaded.");
        // The importer computes on examples of the inputs, so it waits for the first run. It gets copies of its own.
        if (session.imported == null) session.imported = imported(session.model, feeds(entries, payload));
        Map<String, INDArray> feeds = feeds(entries, payload);
        for (Onnx.TensorProto weight : session.graph.getInitializerList())
            if (feeds.containsKey(weight.getName())) throw new Uncarried("The binding cannot feed an input that has an initializer.");
        String[] names = session.graph.getOutputList().stream().map(port -> port.getName()).toArray(String[]::new);
        Map<String, INDArray> results = session.imported.output(feeds, names);
        List<Object> outputs = new ArrayList<>();
        for (String name : names) outputs.add(describe(Objects.requireNonNull(results.get(name), "An output is null."), data));
        return outputs;
    }

    static SameDiff imported(byte[] model, Map<String, INDArray> examples) throws IOException {
        Path file = Files.write(Files.createTempFile(scratch, "dtypecheck-", ".onnx"), model);
        try {
            return importer.runImport(file.toString(), examples, false);
        } finally {
            Files.delete(file);
        }
    }

    static Map<String, INDArray> feeds(JsonNode entries, byte[] payload) {
        Map<String, INDArray> feeds = new LinkedHashMap<>();
        entries.fields().forEachRemaining(entry -> feeds.put(entry.getKey(), array(entry.getValue(), payload)));
        return feeds;
    }

    // Bytes are copied as they are, both ways: ND4J's typed accessors go through double.
    static INDArray array(JsonNode entry, byte[] payload) {
        String dtype = entry.path("dtype").asText();
        if (!TYPES.containsKey(dtype)) throw new Uncarried("The binding takes no " + dtype + " tensors.");
        INDArray array = Nd4j.create(TYPES.get(dtype), JSON.convertValue(entry.get("shape"), long[].class));
        int size = entry.get("size").asInt();
        if (size > 0) new BytePointer(array.data().addressPointer()).put(payload, entry.get("offset").asInt(), size);
        return array;
    }

    static Map<String, Object> describe(INDArray array, ByteArrayOutputStream data) {
        String dtype = TYPES.keySet().stream().filter(name -> TYPES.get(name) == array.dataType()).findAny()
            .orElseThrow(() -> new Uncarried("The binding gives no " + array.dataType() + " tensors."));
        if (array.isEmpty() && array.rank() == 0) throw new Uncarried("The binding gives an empty tensor without its shape.");
        int width = array.dataType().width(), count = array.isEmpty() ? 0 : (int) array.length();
        long[] shape = array.shape(), strides = count > 0 ? array.stride() : shape;
        BytePointer memory = count > 0 ? new BytePointer(array.data().addressPointer()).capacity(0) : null;
        byte[] bytes = new byte[count * width];
        for (int n = 0; n < count; n++) {
            long at = 0, rest = n;
            for (int axis = shape.length - 1; axis >= 0; rest /= shape[axis--]) at += rest % shape[axis] * strides[axis];
            memory.position(at * width).get(bytes, n * width, width);
        }
        Map<String, Object> entry = Map.of("dtype", dtype, "shape", shape, "offset", data.size(), "size", bytes.length);
        data.writeBytes(bytes);
        return entry;
    }

    static Map<String, Object> failure(Throwable error) {
        Throwable cause = error;
        while (cause.getCause() != null) cause = cause.getCause();
        String words = String.valueOf(cause.getMessage()).replaceAll("\\s+", " ").strip();
        if (error instanceof Uncarried) return Map.of("status", "uncarried", "message", words);
        String message = cause.getClass().getSimpleName() + ": " + words.substring(0, Math.min(words.length(), 600));
        if (REFUSALS.matcher(message).find()) return Map.of("status", "declined", "message", message);
        StringWriter trace = new StringWriter();
        cause.printStackTrace(new PrintWriter(trace));
        return Map.of("status", "raised", "message", message, "trace", trace.toString());
    }

    static final ObjectMapper JSON = new ObjectMapper();
    static final int PREFIX = 16;
    // What Java code prints is passed on only with an error. A crash would be named after its last line.
    static final ByteArrayOutputStream REMARKS = new ByteArrayOutputStream();

    public static void main(String[] arguments) throws IOException {
        // ND4J's native code prints too, where System.setOut does not reach, so frames get a descriptor of their own.
        int replies = libc("dup").invokeInt(new Object[] {1});
        libc("dup2").invokeInt(new Object[] {2, 1});
        if (Platform.isWindows()) libc("setmode").invokeInt(new Object[] {replies, 0x8000});
        System.setOut(new PrintStream(REMARKS));
        write(replies, "dtypecheck-worker 1\n".getBytes(StandardCharsets.UTF_8));
        for (byte[] prefix; (prefix = System.in.readNBytes(PREFIX)).length == PREFIX; ) {
            ByteBuffer sizes = ByteBuffer.wrap(prefix).order(ByteOrder.LITTLE_ENDIAN);
            JsonNode request = JSON.readTree(System.in.readNBytes(sizes.getInt(4)));
            byte[] payload = System.in.readNBytes(Math.toIntExact(sizes.getLong(8)));
            ByteArrayOutputStream data = new ByteArrayOutputStream();
            byte[] header = JSON.writeValueAsBytes(answer(request, payload, data));
            ByteBuffer frame = ByteBuffer.allocate(PREFIX + header.length + data.size()).order(ByteOrder.LITTLE_ENDIAN);
            frame.put(prefix, 0, 4).putInt(header.length).putLong(data.size()).put(header).put(data.toByteArray());
            write(replies, frame.array());
        }
        Runtime.getRuntime().halt(0); // a runtime's threads must not keep the process alive
    }

    static Map<String, Object> answer(JsonNode request, byte[] payload, ByteArrayOutputStream data) {
        Map<String, Object> reply = new HashMap<>(Map.of("status", "ok"));
        REMARKS.reset();
        long session = request.path("session").asLong();
        try {
            switch (request.get("op").asText()) {
                case "start" -> reply.putAll(start(request.path("options"), request.path("scratch").asText()));
                case "load" -> sessions.put(session, load(payload));
                case "run" -> reply.put("outputs", run(sessions.get(session), request.get("feeds"), payload, data));
                case "release" -> sessions.remove(session);
                default -> throw new IllegalArgumentException("Unknown request " + request.get("op"));
            }
        } catch (Throwable error) {
            System.err.print(REMARKS);
            return failure(error);
        }
        return reply;
    }

    static void write(int descriptor, byte[] bytes) throws IOException {
        for (int done = 0, count; done < bytes.length; done += count) {
            byte[] part = Arrays.copyOfRange(bytes, done, Math.min(bytes.length, done + (1 << 16)));
            count = libc("write").invokeInt(new Object[] {descriptor, part, (long) part.length});
            if (count < 0) throw new IOException("The host has gone.");
        }
    }

    static Function libc(String name) {
        return NativeLibrary.getInstance(Platform.C_LIBRARY_NAME).getFunction(Platform.isWindows() ? "_" + name : name);
    }
}
