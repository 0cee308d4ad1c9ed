// The four picture tasks. As with a Predictor, one thread at a time may use each object.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "skiff/model.h"
#include "skiff/options.h"
#include "skiff/vision/image.h"
#include "skiff/vision/settings.h"

namespace skiff::vision {

/// What every task offers.
class SKIFF_API Task {
 public:
  Task(Task&& other) noexcept;
  Task& operator=(Task&& other) noexcept;
  ~Task();

  const std::vector<Setting>& settings() const;
  /// As Predictor's, for all of the task's models.
  std::string device() const;
  std::vector<std::string> warnings() const;

  /// Opaque outside the library.
  struct State;

 protected:
  explicit Task(std::unique_ptr<State> state);
  State& state() { return *state_; }

 private:
  std::unique_ptr<State> state_;
};

struct Class {
  int index = 0;
  std::string label;  ///< empty where the classes have no names
  float score = 0;
};

class SKIFF_API Classifier : public Task {
 public:
  explicit Classifier(const Model& model, const Settings& settings = {},
                      const Options& options = {});
  /// The `top` likeliest classes, best first.
  std::vector<Class> classify(const Image& image, int top = 5);
};

/// In the picture's pixels.
struct Box {
  float left = 0;
  float top = 0;
  float right = 0;
  float bottom = 0;
};

struct Detection {
  int index = 0;
  std::string label;
  float score = 0;
  Box box;
};

class SKIFF_API Detector : public Task {
 public:
  explicit Detector(const Model& model, const Settings& settings = {}, const Options& options = {});
  /// Best first.
  std::vector<Detection> detect(const Image& image);
};

/// All the pixels of one class.
struct Region {
  int index = 0;
  std::string label;
  int64_t pixels = 0;
};

struct Segmentation {
  Tensor mask;                  ///< uint8 [height, width]: the class of each pixel of the picture
  std::vector<Region> regions;  ///< the classes that occur, by index
};

class SKIFF_API Segmenter : public Task {
 public:
  explicit Segmenter(const Model& model, const Settings& settings = {},
                     const Options& options = {});
  Segmentation segment(const Image& image);
};

struct TextLine {
  std::string text;  ///< UTF-8
  float score = 0;   ///< the mean probability of its characters
  Quad corners;
};

/// PP-OCR's networks.
struct OcrModels {
  Model det;                 ///< finds lines
  Model rec;                 ///< reads a line
  std::optional<Model> cls;  ///< tells whether a line is upside down
};

class SKIFF_API TextReader : public Task {
 public:
  explicit TextReader(const OcrModels& models, const Settings& settings = {},
                      const Options& options = {});
  /// In reading order: rows from top to bottom, and each row from left to right.
  std::vector<TextLine> read(const Image& image);
};

}  // namespace skiff::vision
