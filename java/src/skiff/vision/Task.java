package skiff.vision;

import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import java.util.function.LongFunction;
import java.util.function.LongSupplier;
import java.util.function.LongUnaryOperator;
import skiff.Interop;
import skiff.Model;
import skiff.Options;

/**
 * What the picture tasks share. Settings are those of docs/vision.md, by name. A task keeps its
 * models' weights alive. Threads that share one take turns. Close it to free its memory.
 */
public abstract class Task implements AutoCloseable {
  /** A value in use, and what decided it. */
  public static final class Setting {
    public final String name;
    public final String value;
    public final String source;

    private Setting(long task, int index) {
      name = Interop.decode(Native.setting(task, index, 0));
      value = Interop.decode(Native.setting(task, index, 1));
      source = Interop.decode(Native.setting(task, index, 2));
    }

    @Override
    public String toString() {
      return name + "=" + value + " (" + source + ")";
    }
  }

  /** A call of the C interface that stores an answer. */
  interface Question {
    int ask(long task, long image, long[] place);
  }

  private long handle;

  Task(int kind, Map<String, String> settings, Options options, Model... models) {
    String[] texts = Lists.inTurn(settings);
    ByteBuffer encoded = Interop.encode(texts);
    long[] handles = new long[models.length];
    LongUnaryOperator create =
        set ->
            Interop.make(
                place -> Native.createTask(kind, handles, encoded, texts.length, set, place));
    handle = whileOpen(models, handles, 0, () -> Interop.lend(options, create));
  }

  public synchronized List<Setting> settings() {
    long task = open();
    return Lists.untilNull(i -> Native.setting(task, i, 0) == null ? null : new Setting(task, i));
  }

  /** The device in use, such as "opencl:0". */
  public synchronized String device() {
    return Interop.decode(Native.device(open()));
  }

  /** What Skiff did other than what was asked. */
  public synchronized List<String> warnings() {
    return Lists.untilNull(index -> Interop.decode(Native.warning(open(), index)));
  }

  /** Waits for a call in another thread. Closing twice does no harm. */
  @Override
  public synchronized void close() {
    Native.destroyTask(handle);
    handle = 0;
  }

  synchronized <T> T answer(Image image, Question question, LongFunction<T> copy) {
    long answer = image.use(picture -> Interop.make(place -> question.ask(open(), picture, place)));
    try {
      return copy.apply(answer);
    } finally {
      Native.destroyAnswer(answer);
    }
  }

  private long open() {
    if (handle == 0) throw new IllegalStateException("the task is closed");
    return handle;
  }

  /** Fills in the handles of the models from `first` on, and keeps those open during the work. */
  private static long whileOpen(Model[] models, long[] handles, int first, LongSupplier work) {
    if (first == models.length) return work.getAsLong();
    return Interop.lend(
        models[first],
        model -> {
          handles[first] = model;
          return whileOpen(models, handles, first + 1, work);
        });
  }
}
