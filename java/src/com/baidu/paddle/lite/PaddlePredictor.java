package com.baidu.paddle.lite;

import java.io.File;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import skiff.Model;
import skiff.Options;
import skiff.Predictor;
import skiff.Skiff;
import skiff.TensorInfo;

/** Runs a model. A failure throws skiff.SkiffException, where Paddle-Lite ends the process. */
public class PaddlePredictor {
  /** The metadata that says "opencl" in a file that was made for it. */
  private static final String TARGET_KEY = "paddle_lite.target";

  private Model model;
  private Predictor predictor;
  private Slot[] inputs;
  private Slot[] outputs;
  private boolean wantsOpenCl;
  private int warned;

  public PaddlePredictor(ConfigBase config) {
    init(config);
  }

  public static PaddlePredictor createPaddlePredictor(ConfigBase config) {
    return new PaddlePredictor(config);
  }

  /** Null if the model has no such input. */
  public Tensor getInput(int index) {
    return index >= 0 && index < inputs.length ? new Tensor(inputs[index], false) : null;
  }

  /** Null if the model has no such output. The handle shows the latest run's. */
  public Tensor getOutput(int index) {
    return index >= 0 && index < outputs.length ? new Tensor(outputs[index], true) : null;
  }

  /** Only inputs and outputs have names; any other gives null. */
  public Tensor getTensor(String name) {
    for (Slot[] slots : Arrays.asList(outputs, inputs)) {
      for (Slot slot : slots) {
        if (slot.declared.name().equals(name)) return new Tensor(slot, true);
      }
    }
    return null;
  }

  /** False only after {@link #clear}. */
  public synchronized boolean run() {
    if (predictor == null) return false;
    skiff.Tensor[] feed = new skiff.Tensor[inputs.length];
    for (int i = 0; i < feed.length; ++i) feed[i] = inputs[i].view();
    skiff.Tensor[] results = predictor.run(feed);
    for (int i = 0; i < results.length; ++i) {
      outputs[i].content = results[i];
      outputs[i].shape = results[i].shape();
    }
    List<String> warnings = predictor.warnings();
    while (warned < warnings.size()) warn(warnings.get(warned++));
    return true;
  }

  public String getVersion() {
    return "skiff " + Skiff.version();
  }

  /** Writes model.skiff in the folder, which either config's setModelDir opens. */
  public synchronized boolean saveOptimizedModel(String folder) {
    if (predictor == null) return false;
    new File(folder).mkdirs(); // if this fails, pack says why
    String path = new File(folder, "model.skiff").getPath();
    model.pack(path, "", Collections.singletonMap(TARGET_KEY, wantsOpenCl ? "opencl" : "cpu"));
    return true;
  }

  protected synchronized boolean init(ConfigBase config) {
    release();
    model = load(config);
    try {
      wantsOpenCl = wantsOpenCl(config, model);
      predictor = new Predictor(model, options(config, wantsOpenCl));
    } finally {
      if (predictor == null) model.close();
    }
    inputs = slots(model.inputs());
    outputs = slots(model.outputs());
    warned = 0;
    return true;
  }

  /** Frees the native memory and threads. False if that has been done. */
  protected boolean clear() {
    return release();
  }

  /** This interface has no way to close, so its programs rely on the collector. */
  @Override
  protected void finalize() {
    release();
  }

  private synchronized boolean release() {
    if (predictor == null) return false;
    predictor.close();
    model.close();
    predictor = null;
    return true;
  }

  private static Model load(ConfigBase config) {
    if (config instanceof MobileConfig) {
      MobileConfig mobile = (MobileConfig) config;
      if (mobile.getModelFromBuffer() != null) return Model.load(bytes(mobile.getModelFromBuffer()));
      if (mobile.getModelFromFile() != null) return Model.load(mobile.getModelFromFile());
    } else if (!(config instanceof CxxConfig)) {
      throw new IllegalArgumentException("the config must be a MobileConfig or a CxxConfig");
    }
    if (config.getModelDir() == null) throw new IllegalArgumentException("the config names no model");
    return Model.load(config.getModelDir());
  }

  private static ByteBuffer bytes(String content) {
    if (!StandardCharsets.ISO_8859_1.newEncoder().canEncode(content)) {
      throw new IllegalArgumentException("the model's bytes must be decoded as ISO-8859-1");
    }
    return ByteBuffer.wrap(content.getBytes(StandardCharsets.ISO_8859_1));
  }

  private static boolean wantsOpenCl(ConfigBase config, Model model) {
    Place[] places = config instanceof CxxConfig ? ((CxxConfig) config).getValidPlaces() : null;
    if (places == null || places.length == 0) return "opencl".equals(model.metadata(TARGET_KEY));
    return Arrays.stream(places).anyMatch(place -> place.getTarget() == Place.TargetType.OPEN_CL);
  }

  private static Options options(ConfigBase config, boolean wantsOpenCl) {
    int threads = config instanceof MobileConfig ? ((MobileConfig) config).getThreads() : 1;
    Options options = new Options().threads(Math.max(threads, 1));
    if (!wantsOpenCl) return options;
    if (Skiff.devices().contains("opencl:0")) return options.device("opencl");
    warn("there is no OpenCL device, so the model runs on the CPU");
    return options;
  }

  private static Slot[] slots(List<TensorInfo> declared) {
    return declared.stream().map(Slot::new).toArray(Slot[]::new);
  }

  private static void warn(String warning) {
    System.err.println("skiff: " + warning);
  }
}
