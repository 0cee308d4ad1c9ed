package skiff.vision;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;

/** Between Java's collections and the flat lists of the C interface. */
final class Lists {
  private Lists() {}

  static <T> List<T> of(int count, IntFunction<T> item) {
    return untilNull(index -> index < count ? item.apply(index) : null);
  }

  static <T> List<T> untilNull(IntFunction<T> item) {
    List<T> items = new ArrayList<>();
    for (T next; (next = item.apply(items.size())) != null; ) items.add(next);
    return Collections.unmodifiableList(items);
  }

  /** Names and values in turn. */
  static String[] inTurn(Map<String, String> settings) {
    List<String> texts = new ArrayList<>();
    settings.forEach((name, value) -> Collections.addAll(texts, name, value));
    return texts.toArray(new String[0]);
  }
}
