// Bitmaps and camera frames, over the stand-ins in android/.
import android.graphics.Bitmap;
import android.graphics.ImageFormat;
import android.graphics.PixelFormat;
import android.graphics.Rect;
import android.media.Image;
import java.nio.ByteBuffer;
import skiff.vision.AndroidImages;

public class FrameTest {
  static boolean has(skiff.vision.Image image, int x, int y, int... colour) {
    ByteBuffer pixels = image.rgb().buffer();
    for (int channel = 0; channel < 3; ++channel) {
      int level = pixels.get((y * image.width() + x) * 3 + channel) & 255;
      if (Math.abs(level - colour[channel]) > 2) return false;
    }
    return true;
  }

  static void takesBitmaps() {
    int[] colours = {0xff000000, 0xff000000, 0x80000064, 0xffc86432};
    for (Bitmap.Config config : Bitmap.Config.values()) {
      skiff.vision.Image image = AndroidImages.of(Bitmap.createBitmap(colours, 2, 2, config));
      assert has(image, 1, 1, 200, 100, 50) && has(image, 0, 1, 127, 127, 177);
    }
  }

  /** As most cameras give it: padded rows but for the last, and V and U in turn in one buffer. */
  static void takesYuvFramesWithoutACopy() {
    ByteBuffer luma = ByteBuffer.allocateDirect(3 * 8 + 6).put(29, (byte) 124);
    ByteBuffer chroma = ByteBuffer.allocateDirect(8 + 6);
    for (int i = 0; i < 14; ++i) chroma.put(i, (byte) (i < 12 ? 128 : i == 12 ? 182 : 86));
    Image.Plane[] planes = {
      new Image.Plane(luma.position(9), 8, 1),
      new Image.Plane(chroma.duplicate().position(1).slice(), 8, 2),
      new Image.Plane(chroma.duplicate().limit(13).slice(), 8, 2)
    };
    Image frame = new Image(ImageFormat.YUV_420_888, new Rect(0, 0, 6, 4), planes);
    skiff.vision.Image turned = AndroidImages.of(frame, 90);
    assert turned.width() == 4 && has(turned, 0, 5, 200, 100, 50) && has(turned, 3, 0, 0, 0, 0);
    luma.put(0, (byte) 235);
    assert has(turned, 3, 0, 235, 235, 235);

    Image cropped = new Image(ImageFormat.YUV_420_888, new Rect(2, 2, 6, 4), planes);
    assert has(AndroidImages.of(cropped, 0), 3, 1, 200, 100, 50);
    frame.close();
    try {
      turned.rgb();
      assert false : "a closed frame was read";
    } catch (IllegalStateException expected) {
      assert expected.getMessage().contains("closed");
    }
  }

  static void takesRgbaFramesAndNamesOthers() {
    ByteBuffer pixels = ByteBuffer.allocateDirect(20).putInt(16, 0x0a141eff);
    Image.Plane plane = new Image.Plane(pixels, 12, 4);
    Rect crop = new Rect(1, 0, 2, 2);
    Image frame = new Image(PixelFormat.RGBA_8888, crop, plane);
    assert has(AndroidImages.of(frame, 180), 0, 0, 10, 20, 30);
    try {
      AndroidImages.of(new Image(256, crop, plane), 0);
      assert false : "a JPEG was taken for pixels";
    } catch (IllegalArgumentException expected) {
      assert expected.getMessage().contains("format 256");
    }
  }

  public static void main(String[] arguments) {
    if (!FrameTest.class.desiredAssertionStatus()) throw new AssertionError("run with -ea");
    takesBitmaps();
    takesYuvFramesWithoutACopy();
    takesRgbaFramesAndNamesOthers();
    System.out.println("passed");
  }
}
