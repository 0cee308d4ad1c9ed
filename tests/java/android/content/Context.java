package android.content;

import android.content.res.AssetManager;
import java.io.File;

/** Stands in for Android's on a desktop. The app is app.apk in the working folder. */
public class Context {
  public AssetManager getAssets() {
    return new AssetManager(new File("app.apk"));
  }

  public File getCodeCacheDir() {
    return new File("code_cache");
  }
}
