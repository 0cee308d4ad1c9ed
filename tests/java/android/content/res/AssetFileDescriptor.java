package android.content.res;

import java.io.Closeable;
import java.io.File;
import java.io.FileDescriptor;
import java.io.IOException;
import java.io.RandomAccessFile;

/** Stands in for Android's on a desktop: the whole APK, and where in it the asset lies. */
public class AssetFileDescriptor implements Closeable {
  private final RandomAccessFile apk;
  private final long offset;
  private final long length;

  AssetFileDescriptor(File apk, long offset, long length) throws IOException {
    this.apk = new RandomAccessFile(apk, "r");
    this.offset = offset;
    this.length = length;
  }

  public FileDescriptor getFileDescriptor() {
    try {
      return apk.getFD();
    } catch (IOException failure) {
      throw new IllegalStateException(failure);
    }
  }

  public long getStartOffset() {
    return offset;
  }

  public long getLength() {
    return length;
  }

  @Override
  public void close() throws IOException {
    apk.close();
  }
}
