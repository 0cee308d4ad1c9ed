package skiff.example;

import android.Manifest;
import android.app.Activity;
import android.content.pm.PackageManager;
import android.graphics.Bitmap;
import android.graphics.SurfaceTexture;
import android.hardware.camera2.CameraAccessException;
import android.os.Bundle;
import android.view.TextureView;
import android.widget.LinearLayout;
import android.widget.TextView;
import java.io.IOException;
import java.util.Collections;
import java.util.Locale;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import skiff.Android;
import skiff.Model;
import skiff.vision.AndroidImages;
import skiff.vision.Classification;
import skiff.vision.Classifier;

/** Names what the camera sees. Frames that come while the model is busy are only shown. */
public final class CameraActivity extends Activity implements TextureView.SurfaceTextureListener {
  private final ExecutorService worker = Executors.newSingleThreadExecutor();
  /** Only the worker touches it. */
  private Classifier classifier;

  private TextureView view;
  private TextView caption;
  private CameraPreview preview;
  private boolean isInFront;
  private boolean isBusy;

  @Override
  protected void onCreate(Bundle state) {
    super.onCreate(state);
    view = new TextureView(this);
    view.setSurfaceTextureListener(this);
    caption = new TextView(this);
    caption.setTextSize(22);
    LinearLayout column = new LinearLayout(this);
    column.setOrientation(LinearLayout.VERTICAL);
    column.setFitsSystemWindows(true);
    caption.setLines(2);
    column.addView(caption);
    column.addView(view);
    setContentView(column);
    if (!mayUseCamera()) requestPermissions(new String[] {Manifest.permission.CAMERA}, 0);
  }

  @Override
  protected void onResume() {
    super.onResume();
    isInFront = true;
    startPreview();
  }

  @Override
  protected void onPause() {
    isInFront = false;
    if (preview != null) preview.close();
    preview = null;
    super.onPause();
  }

  @Override
  protected void onDestroy() {
    worker.execute(
        () -> {
          if (classifier != null) classifier.close();
        });
    worker.shutdown();
    super.onDestroy();
  }

  @Override
  public void onSurfaceTextureAvailable(SurfaceTexture texture, int width, int height) {
    startPreview();
  }

  @Override
  public void onSurfaceTextureUpdated(SurfaceTexture texture) {
    if (isBusy || preview == null) return;
    isBusy = true;
    Bitmap frame = preview.isTall ? view.getBitmap(480, 640) : view.getBitmap(640, 480);
    worker.execute(() -> classify(frame));
  }

  @Override
  public void onSurfaceTextureSizeChanged(SurfaceTexture texture, int width, int height) {
    CameraPreview.setFrameSize(texture); // the view has just set its own
  }

  @Override
  public boolean onSurfaceTextureDestroyed(SurfaceTexture texture) {
    return true;
  }

  private boolean mayUseCamera() {
    return checkSelfPermission(Manifest.permission.CAMERA) == PackageManager.PERMISSION_GRANTED;
  }

  private void startPreview() {
    caption.setText(mayUseCamera() ? "" : "Allow this app to use the camera");
    if (preview != null || !isInFront || !view.isAvailable() || !mayUseCamera()) return;
    try {
      preview = new CameraPreview(this, view.getSurfaceTexture(), caption::setText);
      int width = view.getWidth();
      int height = preview.isTall ? width * 4 / 3 : width * 3 / 4;
      view.setLayoutParams(new LinearLayout.LayoutParams(width, height));
    } catch (CameraAccessException failure) {
      caption.setText(failure.toString());
    }
  }

  /** After a failure it stays busy, so that the message stays too. */
  private void classify(Bitmap frame) {
    try {
      if (classifier == null) classifier = loadClassifier();
      Classification best = classifier.classify(AndroidImages.of(frame), 1).get(0);
      runOnUiThread(
          () -> {
            caption.setText(String.format(Locale.ROOT, "%.2f %s", best.score, best.label));
            isBusy = false;
          });
    } catch (IOException | RuntimeException failure) {
      runOnUiThread(() -> caption.setText(failure.toString()));
    }
  }

  /** The packed model holds its labels and settings. */
  private Classifier loadClassifier() throws IOException {
    try (Model model = Android.loadAsset(this, "model.skiff")) {
      return new Classifier(model, Collections.emptyMap(), Android.options(this).device("auto"));
    }
  }
}
