package skiff;

import java.util.Map;

/**
 * Runs a language or speech model on one sequence, and owns its key-value cache. Threads that share
 * a decoder take turns. A call that throws leaves the context as it was. Close it to free its memory
 * and threads.
 */
public final class Decoder implements AutoCloseable {
  /** Lets cancel use the handle during a call. Changing the handle takes this and the monitor. */
  private final Object cancelling = new Object();
  private long handle;

  /** Opens an export's folder, or the decoder's file in it. */
  public Decoder(String path) {
    this(path, 0, new Options());
  }

  /** A `maxLength` of 0 takes the export's limit. */
  public Decoder(String path, long maxLength, Options options) {
    handle = Interop.lend(options, settings -> Native.make(
        place -> Native.loadDecoder(Native.encode(path), maxLength, settings, place)));
  }

  /** The same from models that are open, such as assets. `withPast` and `encoder` may be null. */
  public Decoder(Model model, Model withPast, Model encoder, long maxLength, Options options) {
    handle = Interop.lend(options, settings ->
        Interop.lend(model, first ->
            Interop.lend(withPast, later ->
                Interop.lend(encoder, encoding -> Native.make(place ->
                    Native.createDecoder(first, later, encoding, maxLength, settings, place))))));
  }

  /** Whether encode must come before feed. */
  public synchronized boolean hasEncoder() {
    return Native.hasEncoder(open());
  }

  /** Runs the encoder on a batch of one, and empties the context. */
  public synchronized void encode(Map<String, Tensor> inputs) {
    String[] names = inputs.keySet().toArray(new String[0]);
    Tensor[] tensors = new Tensor[names.length];
    long[] handles = new long[names.length];
    try {
      for (int i = 0; i < names.length; ++i) {
        tensors[i] = inputs.get(names[i]);
        handles[i] = tensors[i].toNative();
      }
      Native.check(Native.runEncoder(open(), Native.encode(names), handles, tensors));
    } finally {
      for (long tensor : handles) Native.destroyTensor(tensor);
    }
  }

  /** Appends tokens to the context, and returns the logits of the next one. */
  public float[] feed(long... tokens) {
    return logits(tokens, false).floats();
  }

  /** The same with the logits after each: [tokens, vocabulary]. */
  public Tensor feedAll(long... tokens) {
    return logits(tokens, true);
  }

  /** Keeps only the first tokens, which need not be computed again. */
  public synchronized void rewind(long length) {
    Native.check(Native.rewind(open(), length));
  }

  /** A copy of the context. */
  public synchronized long[] tokens() {
    return Native.tokens(open());
  }

  /** The most tokens in the context; 0 where nothing tells. */
  public synchronized long maxLength() {
    return Native.maxLength(open());
  }

  /** Makes the call that another thread is in, if any, stop soon and throw Cancelled. */
  public void cancel() {
    synchronized (cancelling) {
      Native.cancelDecoder(handle);
    }
  }

  /** Waits for a call in another thread. Closing twice does no harm. */
  @Override
  public synchronized void close() {
    synchronized (cancelling) {
      Native.destroyDecoder(handle);
      handle = 0;
    }
  }

  private synchronized Tensor logits(long[] tokens, boolean all) {
    return Interop.makeTensor(place -> Native.feed(open(), tokens, all, place));
  }

  private long open() {
    if (handle == 0) throw new IllegalStateException("the decoder is closed");
    return handle;
  }
}
