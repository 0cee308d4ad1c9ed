package skiff;

/** A bad model, input or option, or a failing device. The message names the cause. */
public class SkiffException extends RuntimeException {
  private static final long serialVersionUID = 1;

  SkiffException(String message) {
    super(message);
  }

  /** A valid model that needs an operator, attribute or type that this library lacks. */
  public static final class Unsupported extends SkiffException {
    private static final long serialVersionUID = 1;

    Unsupported(String message) {
      super(message);
    }
  }

  /** {@link Predictor#cancel} stopped the run. */
  public static final class Cancelled extends SkiffException {
    private static final long serialVersionUID = 1;

    Cancelled(String message) {
      super(message);
    }
  }
}
