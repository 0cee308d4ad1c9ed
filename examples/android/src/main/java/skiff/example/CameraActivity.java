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
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import skiff.Android;
import skiff.Model;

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
    int width = preview.isTall ? Classifier.FRAME_SIDE : Classifier.FRAME_SIDE * 4 / 3;
    int height = preview.isTall ? Classifier.FRAME_SIDE * 4 / 3 : Classifier.FRAME_SIDE;
    Bitmap frame = view.getBitmap(width, height);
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
    int[] pixels = new int[frame.getWidth() * frame.getHeight()];
    frame.getPixels(pixels, 0, frame.getWidth(), 0, 0, frame.getWidth(), frame.getHeight());
    try {
      if (classifier == null) classifier = loadClassifier();
      String answer = classifier.classify(pixels, frame.getWidth(), frame.getHeight());
      runOnUiThread(
          () -> {
            caption.setText(answer);
            isBusy = false;
          });
    } catch (IOException | RuntimeException failure) {
      runOnUiThread(() -> caption.setText(failure.toString()));
    }
  }

  private Classifier loadClassifier() throws IOException {
    try (Model model = Android.loadAsset(this, "model.skiff");
        BufferedReader file = new BufferedReader(new InputStreamReader(getAssets().open("labels.txt")))) {
      List<String> labels = new ArrayList<>();
      for (String line; (line = file.readLine()) != null; ) labels.add(line);
      return new Classifier(model, Android.options(this).device("auto"), labels);
    }
  }
}
