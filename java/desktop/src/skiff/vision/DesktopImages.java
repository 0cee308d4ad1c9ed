package skiff.vision;

import java.awt.color.ColorSpace;
import java.awt.image.BufferedImage;
import java.awt.image.ColorModel;

/** Pictures from Java's own class, which Android lacks. */
public final class DesktopImages {
  private DesktopImages() {}

  /** A copy. ImageIO does not apply a photo's EXIF orientation; {@link Image#rotated} can. */
  public static Image of(BufferedImage picture) {
    int width = picture.getWidth();
    int height = picture.getHeight();
    boolean isGrey = picture.getColorModel().getColorSpace().getType() == ColorSpace.TYPE_GRAY;
    int[] colours =
        isGrey ? greyColours(picture) : picture.getRGB(0, 0, width, height, null, 0, width);
    return Image.ofArgb(colours, width, height);
  }

  /** getRGB takes grey levels for linear light, and would brighten them. */
  private static int[] greyColours(BufferedImage picture) {
    ColorModel model = picture.getColorModel();
    int width = picture.getWidth();
    int[] colours = new int[width * picture.getHeight()];
    Object samples = null;
    float[] shares = {0, 1};
    for (int i = 0; i < colours.length; ++i) {
      samples = picture.getRaster().getDataElements(i % width, i / width, samples);
      model.getNormalizedComponents(samples, shares, 0);
      colours[i] = Math.round(shares[1] * 255) << 24 | Math.round(shares[0] * 255) * 0x010101;
    }
    return colours;
  }
}
