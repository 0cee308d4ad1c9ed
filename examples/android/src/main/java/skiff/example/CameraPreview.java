package skiff.example;

import android.content.Context;
import android.graphics.SurfaceTexture;
import android.hardware.camera2.CameraAccessException;
import android.hardware.camera2.CameraCaptureSession;
import android.hardware.camera2.CameraCharacteristics;
import android.hardware.camera2.CameraDevice;
import android.hardware.camera2.CameraManager;
import android.hardware.camera2.CaptureRequest;
import android.view.Surface;
import java.util.Collections;
import java.util.function.Consumer;

/** Shows the first camera on a texture until it is closed. It lives on the main thread. */
final class CameraPreview extends CameraDevice.StateCallback {
  private final Surface surface;
  private final Consumer<String> complain;
  private CameraDevice camera;
  private boolean isClosed;

  /** Whether the frames, which are 4 by 3, are shown upright as 3 by 4. */
  final boolean isTall;

  CameraPreview(Context context, SurfaceTexture texture, Consumer<String> complain)
      throws CameraAccessException {
    this.complain = complain;
    setFrameSize(texture);
    surface = new Surface(texture);
    CameraManager cameras = context.getSystemService(CameraManager.class);
    String[] names = cameras.getCameraIdList();
    if (names.length == 0) {
      throw new CameraAccessException(CameraAccessException.CAMERA_ERROR, "there is no camera");
    }
    CameraCharacteristics facts = cameras.getCameraCharacteristics(names[0]);
    isTall = facts.get(CameraCharacteristics.SENSOR_ORIENTATION) % 180 != 0;
    cameras.openCamera(names[0], this, null);
  }

  static void setFrameSize(SurfaceTexture texture) {
    texture.setDefaultBufferSize(640, 480);
  }

  void close() {
    isClosed = true;
    if (camera != null) camera.close();
    surface.release();
  }

  @Override
  public void onOpened(CameraDevice opened) {
    camera = opened;
    if (isClosed) {
      camera.close();
      return;
    }
    try {
      camera.createCaptureSession(Collections.singletonList(surface), new Session(), null);
    } catch (CameraAccessException failure) {
      complain.accept(failure.toString());
    }
  }

  @Override
  public void onDisconnected(CameraDevice lost) {
    close();
    lost.close();
  }

  @Override
  public void onError(CameraDevice failed, int error) {
    onDisconnected(failed);
    complain.accept("The camera failed with error " + error);
  }

  private final class Session extends CameraCaptureSession.StateCallback {
    @Override
    public void onConfigured(CameraCaptureSession session) {
      if (isClosed) return;
      try {
        CaptureRequest.Builder request = camera.createCaptureRequest(CameraDevice.TEMPLATE_PREVIEW);
        request.addTarget(surface);
        session.setRepeatingRequest(request.build(), null, null);
      } catch (CameraAccessException failure) {
        complain.accept(failure.toString());
      }
    }

    @Override
    public void onConfigureFailed(CameraCaptureSession session) {
      complain.accept("The camera has no preview of this size");
    }
  }
}
