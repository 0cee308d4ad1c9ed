package skiff;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * Runs a model on a device. Threads that share a predictor take turns. Close it to free its memory
 * and threads; from then on, calls that need them throw IllegalStateException.
 */
public final class Predictor implements AutoCloseable {
  private final List<TensorInfo> inputs;
  private final List<TensorInfo> outputs;
  /** Lets cancel use the handle during a run. Changing the handle takes this and the monitor. */
  private final Object cancelling = new Object();
  private long handle;

  public Predictor(Model model) {
    this(model, new Options());
  }

  public Predictor(Model model, Options options) {
    inputs = model.inputs();
    outputs = model.outputs();
    handle = Interop.lend(options, model::makePredictor);
  }

  public List<TensorInfo> inputs() {
    return inputs;
  }

  public List<TensorInfo> outputs() {
    return outputs;
  }

  /** Takes the inputs and returns new outputs, both in the model's order. */
  public Tensor[] run(Tensor... inputs) {
    Tensor[] results = new Tensor[outputs.size()];
    runInto(inputs, results);
    return results;
  }

  /**
   * Writes each output in place, with no copy; it must have the result's type and shape. A null
   * entry receives a new tensor.
   */
  public synchronized void runInto(Tensor[] inputs, Tensor[] outputs) {
    int first = inputs.length;
    Tensor[] all = Arrays.copyOf(inputs, first + outputs.length);
    System.arraycopy(outputs, 0, all, first, outputs.length);
    long[] handles = new long[all.length];
    try {
      for (int i = 0; i < all.length; ++i) {
        if (all[i] == null) continue;
        if (i >= first && all[i].buffer().isReadOnly()) {
          throw new IllegalArgumentException("an output's buffer is read-only");
        }
        handles[i] = all[i].toNative();
      }
      Native.check(Native.run(open(), handles, first, all));
      for (int i = first; i < all.length; ++i) {
        if (all[i] == null) outputs[i - first] = Tensor.copyOfNative(handles[i]);
      }
    } finally {
      for (long tensor : handles) Native.destroyTensor(tensor);
    }
  }

  /** Makes the run that another thread is in, if any, stop soon and throw Cancelled. */
  public void cancel() {
    synchronized (cancelling) {
      Native.cancel(handle);
    }
  }

  /** The device in use, such as "opencl:0". With "auto" it is the CPU at first. */
  public synchronized String device() {
    return Native.decode(Native.device(open()));
  }

  /** The precision in use, such as "fp16". */
  public synchronized String precision() {
    return Native.decode(Native.precision(open()));
  }

  /** What Skiff did other than what was asked. */
  public synchronized List<String> warnings() {
    List<String> warnings = new ArrayList<>();
    while (true) {
      byte[] next = Native.warning(open(), warnings.size());
      if (next == null) return warnings;
      warnings.add(Native.decode(next));
    }
  }

  /** The bytes of the weights, which the predictors of one model share. */
  public long weightBytes() {
    return memory()[0];
  }

  /** The bytes of arenas, scratch and staging, on the host and on the device. */
  public long activationBytes() {
    return memory()[1];
  }

  /** Drops the cached plans and their memory, as onTrimMemory asks. The next run plans again. */
  public synchronized void trim() {
    Native.check(Native.trim(open()));
  }

  /** Waits for a run in another thread. Closing twice does no harm. */
  @Override
  public synchronized void close() {
    synchronized (cancelling) {
      Native.destroyPredictor(handle);
      handle = 0;
    }
  }

  private synchronized long[] memory() {
    long[] bytes = new long[2];
    Native.check(Native.memory(open(), bytes));
    return bytes;
  }

  private long open() {
    if (handle == 0) throw new IllegalStateException("the predictor is closed");
    return handle;
  }
}
