package skiff;

import java.util.Arrays;
import java.util.List;

/** What this library and this machine offer. */
public final class Skiff {
  private Skiff() {}

  /** The release, such as "0.1.0". */
  public static String version() {
    return Native.decode(Native.version());
  }

  /** The devices that can be used, such as "cpu" and "opencl:0". */
  public static List<String> devices() {
    String lines = Native.decode(Native.devices());
    if (lines == null) throw new SkiffException("cannot list the devices");
    return Arrays.asList(lines.split("\n"));
  }
}
