package skiff;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.function.LongUnaryOperator;

/** A loaded network. Threads may share it. Its predictors share its weights, and may outlive it. */
public final class Model implements AutoCloseable {
  private final List<TensorInfo> inputs;
  private final List<TensorInfo> outputs;
  private long handle;

  private Model(long handle) {
    this.handle = handle;
    inputs = describe(false);
    outputs = describe(true);
  }

  /** Opens a file, a folder, or the prefix that a model's files share. */
  public static Model load(String path) {
    return load(path, Collections.emptyMap());
  }

  /** The same within other limits than the defaults, such as "nodes" or "tensor_bytes". */
  public static Model load(String path, Map<String, Long> limits) {
    return within(limits, set -> Native.make(place -> Native.load(Native.encode(path), set, place)));
  }

  /** Copies a model from the remaining bytes of a buffer. */
  public static Model load(ByteBuffer model) {
    return load(model, ByteBuffer.allocate(0), Collections.emptyMap());
  }

  /** The same with Paddle's separate weights, which may be empty, and with limits. */
  public static Model load(ByteBuffer model, ByteBuffer parameters, Map<String, Long> limits) {
    ByteBuffer graph = Native.direct(model);
    ByteBuffer weights = Native.direct(parameters);
    return within(limits, set -> Native.make(place -> Native.loadMemory(graph, weights, set, place)));
  }

  /**
   * Opens a part of a file, such as an entry that a zip file stores uncompressed. A packed model's
   * weights are used where they lie, so the file must not change until the model and its predictors
   * are closed. The channel may be closed at once.
   */
  public static Model map(FileChannel file, long offset, long length) throws IOException {
    return map(file, offset, length, Collections.emptyMap());
  }

  /** The same within other limits than the defaults. */
  public static Model map(FileChannel file, long offset, long length, Map<String, Long> limits)
      throws IOException {
    // A channel that is open for writing would grow the file to fit.
    if (offset < 0 || length < 0 || length > file.size() - offset) {
      throw new IllegalArgumentException(
          "a file of " + file.size() + " bytes has no " + length + " bytes at " + offset);
    }
    ByteBuffer part = file.map(FileChannel.MapMode.READ_ONLY, offset, length);
    return within(limits, set -> Native.make(place -> Native.loadInPlace(part, set, place)));
  }

  public List<TensorInfo> inputs() {
    return inputs;
  }

  public List<TensorInfo> outputs() {
    return outputs;
  }

  /** The value that the file carries under the key, or null. */
  public synchronized String metadata(String key) {
    return Native.decode(Native.metadata(open(), Native.encode(key)));
  }

  /** Writes a .skiff file. `weights` is "fp16", "int8", or empty to keep them exactly. */
  public synchronized void pack(String path, String weights, Map<String, String> metadata) {
    List<String> texts = new ArrayList<>();
    metadata.forEach((key, value) -> Collections.addAll(texts, key, value));
    ByteBuffer pairs = Native.encode(texts.toArray(new String[0]));
    Native.check(
        Native.pack(open(), Native.encode(path), Native.encode(weights), pairs, texts.size()));
  }

  @Override
  public synchronized void close() {
    Native.destroyModel(handle);
    handle = 0;
  }

  synchronized long makePredictor(long options) {
    return Native.make(place -> Native.createPredictor(open(), options, place));
  }

  /** Keeps the model open while `use` runs. */
  synchronized long lend(LongUnaryOperator use) {
    return use.applyAsLong(open());
  }

  private long open() {
    if (handle == 0) throw new IllegalStateException("the model is closed");
    return handle;
  }

  private List<TensorInfo> describe(boolean output) {
    List<TensorInfo> tensors = new ArrayList<>();
    for (int i = 0; i < Native.count(handle, output); ++i) {
      String name = Native.decode(Native.declaredName(handle, output, i));
      tensors.add(new TensorInfo(name, Native.declaredType(handle, output, i)));
    }
    return Collections.unmodifiableList(tensors);
  }

  private static Model within(Map<String, Long> limits, LongUnaryOperator load) {
    long set = Native.make(Native::createLimits);
    try {
      limits.forEach((name, most) -> Native.check(Native.setLimit(set, Native.encode(name), most)));
      return new Model(load.applyAsLong(set));
    } finally {
      Native.destroyLimits(set);
    }
  }
}
