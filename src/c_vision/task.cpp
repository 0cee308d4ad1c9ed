// Making and running the picture tasks from C.
#include "c_vision/handles.h"

struct skiff_task {
  using Any =
      std::variant<skiff::vision::Classifier, skiff::vision::Detector, skiff::vision::Segmenter,
                   skiff::vision::DepthEstimator, skiff::vision::TextReader,
                   skiff::vision::TextDetector, skiff::vision::TextRecognizer>;

  explicit skiff_task(Any made) : task(std::move(made)) {
    for (const auto& [name, value, source] : common().settings()) {
      settings.push_back({name.c_str(), value.c_str(), source.c_str()});
    }
  }
  const skiff::vision::Task& common() const {
    return *std::visit([](const skiff::vision::Task& one) { return &one; }, task);
  }

  Any task;
  std::vector<skiff_setting> settings;
  std::string device, warning;  ///< the text last handed out
};

namespace skiff::c_api {
namespace {

template <class Task, class Models>
skiff_task* new_task(const Models& models, const char* const* settings, const Options* options) {
  return new skiff_task(
      Task(models, settings_of(settings), options != nullptr ? *options : Options()));
}

template <class Task>
skiff_status create_task(const Model* model, const char* const* settings, const Options* options,
                         skiff_task** task) {
  return create(task, [&] { return new_task<Task>(*given(model, "model"), settings, options); });
}

template <class Task>
Task& task_as(skiff_task* handle, const char* kind) {
  Task* task = std::get_if<Task>(&given(handle, "the task")->task);
  if (task == nullptr) reject("the task is not {}", kind);
  return *task;
}

vision::DetectionFilter to_filter(const skiff_detection_filter* from) {
  vision::DetectionFilter filter;
  if (from == nullptr) return filter;
  if (from->threshold != nullptr) filter.threshold = *from->threshold;
  for (size_t i = 0; i < from->index_count; ++i) {
    filter.classes.emplace_back(given(from->indices, "indices")[i]);
  }
  for (size_t i = 0; i < from->label_count; ++i) {
    filter.classes.emplace_back(std::string(given(given(from->labels, "labels")[i], "a label")));
  }
  return filter;
}

std::vector<vision::TextLine> lines_read_by(skiff_task* handle, const vision::Image& image) {
  skiff_task::Any* task = &given(handle, "the task")->task;
  if (auto* detector = std::get_if<vision::TextDetector>(task)) return detector->detect(image);
  if (auto* reader = std::get_if<vision::TextRecognizer>(task)) return {reader->recognize(image)};
  return task_as<vision::TextReader>(handle, "a text reader").read(image);
}

}  // namespace
}  // namespace skiff::c_api

using namespace skiff;
using namespace skiff::c_api;

skiff_status skiff_classifier_create(const skiff_model* model, const char* const* settings,
                                     const skiff_options* options, skiff_task** task) {
  return create_task<vision::Classifier>(model, settings, options, task);
}

skiff_status skiff_detector_create(const skiff_model* model, const char* const* settings,
                                   const skiff_options* options, skiff_task** task) {
  return create_task<vision::Detector>(model, settings, options, task);
}

skiff_status skiff_segmenter_create(const skiff_model* model, const char* const* settings,
                                    const skiff_options* options, skiff_task** task) {
  return create_task<vision::Segmenter>(model, settings, options, task);
}

skiff_status skiff_depth_estimator_create(const skiff_model* model, const char* const* settings,
                                          const skiff_options* options, skiff_task** task) {
  return create_task<vision::DepthEstimator>(model, settings, options, task);
}

skiff_status skiff_text_reader_create(const skiff_model* det, const skiff_model* rec,
                                      const skiff_model* cls, const char* const* settings,
                                      const skiff_options* options, skiff_task** task) {
  return create(task, [&] {
    if (cls == nullptr && rec == nullptr) {
      return new_task<vision::TextDetector>(*given(det, "det"), settings, options);
    }
    if (cls == nullptr && det == nullptr) {
      return new_task<vision::TextRecognizer>(*rec, settings, options);
    }
    vision::OcrModels models = {*given(det, "det"), *given(rec, "rec")};
    if (cls != nullptr) models.cls = *cls;
    return new_task<vision::TextReader>(models, settings, options);
  });
}

const skiff_setting* skiff_task_setting(const skiff_task* task, size_t index) {
  return task != nullptr ? item_at(task->settings, index) : nullptr;
}

const char* skiff_task_device(skiff_task* task) {
  return task != nullptr ? keep(task->device, [&] { return task->common().device(); }) : nullptr;
}

const char* skiff_task_warning(skiff_task* task, size_t index) {
  return task != nullptr ? keep_warning(task->warning, task->common(), index) : nullptr;
}

void skiff_task_destroy(skiff_task* task) { delete task; }

skiff_status skiff_classify(skiff_task* classifier, const skiff_image* image, int32_t top,
                            skiff_answer** answer) {
  return create(answer, [&] {
    auto& task = task_as<vision::Classifier>(classifier, "a classifier");
    return new_answer(task.classify(*given(image, "image"), top));
  });
}

skiff_status skiff_detect(skiff_task* detector, const skiff_image* image,
                          const skiff_detection_filter* filter, skiff_answer** answer) {
  return create(answer, [&] {
    auto& task = task_as<vision::Detector>(detector, "a detector");
    return new_answer(task.detect(*given(image, "image"), to_filter(filter)));
  });
}

skiff_status skiff_segment(skiff_task* segmenter, const skiff_image* image, skiff_answer** answer) {
  return create(answer, [&] {
    auto& task = task_as<vision::Segmenter>(segmenter, "a segmenter");
    return new_answer(task.segment(*given(image, "image")));
  });
}

skiff_status skiff_estimate_depth(skiff_task* estimator, const skiff_image* image,
                                  skiff_answer** answer) {
  return create(answer, [&] {
    auto& task = task_as<vision::DepthEstimator>(estimator, "a depth estimator");
    return new_answer(task.estimate(*given(image, "image")));
  });
}

skiff_status skiff_read_text(skiff_task* reader, const skiff_image* image, skiff_answer** answer) {
  return create(answer, [&] { return new_answer(lines_read_by(reader, *given(image, "image"))); });
}
