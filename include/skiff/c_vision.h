// The picture tasks from C: link skiff::vision. The rules at the top of c_api.h hold here too.
//
// A structure that a call returns by pointer lives as long as its handle, and may grow at its end
// in a later release. Positions are in pixels from the picture's top left corner.
#pragma once

#include "skiff/c_api.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct skiff_answer skiff_answer;
typedef struct skiff_image skiff_image;
typedef struct skiff_pages skiff_pages;
typedef struct skiff_task skiff_task;

typedef struct skiff_point {
  float x;
  float y;
} skiff_point;

// Images. They are immutable, so threads may share one.

/// Eight bits a channel. Alpha is ignored, but see skiff_image_flatten. The last four are BT.601
/// YUV, and need even sides, except for YUYV's height.
typedef int32_t skiff_pixel_format;
enum {
  SKIFF_RGB = 0,
  SKIFF_BGR = 1,
  SKIFF_RGBA = 2,
  SKIFF_BGRA = 3,
  SKIFF_GREY = 4,
  SKIFF_NV12 = 5,
  SKIFF_NV21 = 6,
  SKIFF_I420 = 7,
  SKIFF_YUYV = 8,
};

typedef int32_t skiff_yuv_range;
enum {
  SKIFF_LIMITED_RANGE = 0,  ///< levels from 16 to 235, as in video
  SKIFF_FULL_RANGE = 1,     ///< from 0 to 255, as from Android's cameras
};

/// Samples in the caller's memory. Strides are in bytes.
typedef struct skiff_plane {
  const void* data;
  size_t bytes;          ///< how many may be read
  int32_t row_stride;    ///< 0 for rows without gaps
  int32_t pixel_stride;  ///< at least 1
} skiff_plane;

/// Reads a file of one page, upright. A build without codecs gives SKIFF_UNSUPPORTED.
SKIFF_API skiff_status skiff_image_read(const char* path, skiff_image** image);
/// The same from a file's bytes.
SKIFF_API skiff_status skiff_image_decode(const void* file, size_t bytes, skiff_image** image);
/// Refers to the caller's memory without a copy. It must stay valid while this image, or one that
/// was made from it, is in use. `row_stride` is 0 for rows without gaps. The colour rows of NV12,
/// NV21 and I420 follow the brightness rows, and I420's have half the stride. Only YUV has a range.
SKIFF_API skiff_status skiff_image_wrap(skiff_pixel_format format, int32_t width, int32_t height,
                                        const void* data, size_t bytes, int32_t row_stride,
                                        skiff_yuv_range range, skiff_image** image);
/// The same for any YUV 4:2:0, such as Android's YUV_420_888. `planes` are Y, U and V.
SKIFF_API skiff_status skiff_image_wrap_yuv420(int32_t width, int32_t height,
                                               const skiff_plane planes[3], skiff_yuv_range range,
                                               skiff_image** image);
SKIFF_API int32_t skiff_image_width(const skiff_image* image);
SKIFF_API int32_t skiff_image_height(const skiff_image* image);
/// A view, turned clockwise by a multiple of 90 degrees.
SKIFF_API skiff_status skiff_image_rotate(const skiff_image* image, int32_t degrees,
                                          skiff_image** rotated);
/// A view of what lies within four corners, clockwise from its top left, as an upright rectangle.
SKIFF_API skiff_status skiff_image_straighten(const skiff_image* image,
                                              const skiff_point corners[4],
                                              skiff_image** straightened);
/// RGBA or BGRA laid over a ground that hides none of it, as a file is.
SKIFF_API skiff_status skiff_image_flatten(const skiff_image* image, int is_premultiplied,
                                           skiff_image** flattened);
/// A copy of the pixels: uint8 [height, width, 3].
SKIFF_API skiff_status skiff_image_rgb(const skiff_image* image, skiff_tensor** pixels);
/// Resizes and normalises for a model that you run yourself: float32 [1, 3, height, width].
/// `settings` are as for a task.
SKIFF_API skiff_status skiff_image_preprocess(const skiff_image* image, const char* const* settings,
                                              skiff_tensor** input);
/// Writes a .png, .jpg, .jpeg or .bmp file.
SKIFF_API skiff_status skiff_image_write(const skiff_image* image, const char* path);
SKIFF_API void skiff_image_destroy(skiff_image* image);

// The pages of a file, such as a PDF, each decoded when it is asked for. Threads may share them.

/// `dpi` is how finely a PDF is drawn, or 0 for the default.
SKIFF_API skiff_status skiff_pages_read(const char* path, double dpi, skiff_pages** pages);
/// The same from a file's bytes, which it copies.
SKIFF_API skiff_status skiff_pages_decode(const void* file, size_t bytes, double dpi,
                                          skiff_pages** pages);
SKIFF_API size_t skiff_pages_count(const skiff_pages* pages);
/// One page may fail, and the others can still be read.
SKIFF_API skiff_status skiff_pages_image(const skiff_pages* pages, size_t index,
                                         skiff_image** image);
SKIFF_API void skiff_pages_destroy(skiff_pages* pages);

// Tasks. One thread at a time may use one. It keeps its models' weights alive.
//
// `settings` is NULL, or names and values in turn, and then a NULL: {"size", "320x240", NULL}.
// docs/vision.md lists them. `options` may be NULL.

SKIFF_API skiff_status skiff_classifier_create(const skiff_model* model,
                                               const char* const* settings,
                                               const skiff_options* options, skiff_task** task);
SKIFF_API skiff_status skiff_detector_create(const skiff_model* model, const char* const* settings,
                                             const skiff_options* options, skiff_task** task);
SKIFF_API skiff_status skiff_segmenter_create(const skiff_model* model, const char* const* settings,
                                              const skiff_options* options, skiff_task** task);
SKIFF_API skiff_status skiff_depth_estimator_create(const skiff_model* model,
                                                    const char* const* settings,
                                                    const skiff_options* options,
                                                    skiff_task** task);
/// `cls` may be NULL. With `det` alone, the task finds lines and leaves their text empty. With
/// `rec` alone, it reads each picture as one line.
SKIFF_API skiff_status skiff_text_reader_create(const skiff_model* det, const skiff_model* rec,
                                                const skiff_model* cls, const char* const* settings,
                                                const skiff_options* options, skiff_task** task);

/// A value in use, and what decided it.
typedef struct skiff_setting {
  const char* name;
  const char* value;
  const char* source;
} skiff_setting;

/// NULL past the last.
SKIFF_API const skiff_setting* skiff_task_setting(const skiff_task* task, size_t index);
/// These two are as a predictor's.
SKIFF_API const char* skiff_task_device(skiff_task* task);
SKIFF_API const char* skiff_task_warning(skiff_task* task, size_t index);
SKIFF_API void skiff_task_destroy(skiff_task* task);

/// What one call of skiff_detect looks for. All zeros are the defaults.
typedef struct skiff_detection_filter {
  const float* threshold;  ///< in place of the setting, unless NULL
  /// The classes to find, by index and by label. With none of either, all are.
  const int32_t* indices;
  size_t index_count;
  const char* const* labels;
  size_t label_count;
} skiff_detection_filter;

/// The `top` likeliest classes, best first.
SKIFF_API skiff_status skiff_classify(skiff_task* classifier, const skiff_image* image, int32_t top,
                                      skiff_answer** answer);
/// Detections, best first. `filter` may be NULL.
SKIFF_API skiff_status skiff_detect(skiff_task* detector, const skiff_image* image,
                                    const skiff_detection_filter* filter, skiff_answer** answer);
/// A map of classes, and a region for each that occurs.
SKIFF_API skiff_status skiff_segment(skiff_task* segmenter, const skiff_image* image,
                                     skiff_answer** answer);
/// A map of depths.
SKIFF_API skiff_status skiff_estimate_depth(skiff_task* estimator, const skiff_image* image,
                                            skiff_answer** answer);
/// Lines, in reading order.
SKIFF_API skiff_status skiff_read_text(skiff_task* reader, const skiff_image* image,
                                       skiff_answer** answer);

// Answers. They are immutable, and outlive their task and image. A label is "" where there is none.

typedef struct skiff_class {
  int32_t index;
  const char* label;
  float score;
} skiff_class;

typedef struct skiff_box {
  float left;
  float top;
  float right;
  float bottom;
} skiff_box;

typedef struct skiff_keypoint {
  float x;
  float y;
  float score;  ///< that it is visible; 1 where the model does not say
} skiff_keypoint;

typedef struct skiff_detection {
  int32_t index;
  const char* label;
  float score;
  skiff_box box;  ///< upright, and cut to the picture
  const skiff_keypoint* keypoints;
  size_t keypoint_count;
  const skiff_point* corners;  ///< a rotated box's four, clockwise; or NULL
  /// A mask of the picture's size, or NULL. As in COCO: column by column, how many pixels in a row
  /// lie outside, inside, outside, ...
  const uint32_t* mask_runs;
  size_t mask_run_count;
} skiff_detection;

/// All the pixels of one class.
typedef struct skiff_region {
  int32_t index;
  const char* label;
  int64_t pixels;
} skiff_region;

typedef struct skiff_text_line {
  const char* text;
  float score;
  skiff_point corners[4];  ///< clockwise from the text's top left
  size_t word_count;
  int32_t paragraph;  ///< on its page, from 0
  int32_t row;        ///< likewise. The cells of a table's row share one
  int32_t right_to_left;
} skiff_text_line;

typedef struct skiff_text_word {
  const char* text;
  float score;
  skiff_point corners[4];
} skiff_text_word;

/// How many classes, detections, regions or lines it has.
SKIFF_API size_t skiff_answer_count(const skiff_answer* answer);
/// These five give NULL past the last, and for another task's answer.
SKIFF_API const skiff_class* skiff_answer_class(const skiff_answer* answer, size_t index);
SKIFF_API const skiff_detection* skiff_answer_detection(const skiff_answer* answer, size_t index);
SKIFF_API const skiff_region* skiff_answer_region(const skiff_answer* answer, size_t index);
SKIFF_API const skiff_text_line* skiff_answer_line(const skiff_answer* answer, size_t index);
SKIFF_API const skiff_text_word* skiff_answer_word(const skiff_answer* answer, size_t line,
                                                   size_t index);
/// A page's rows, with tabs between their cells and a blank line between paragraphs; or NULL.
SKIFF_API const char* skiff_answer_text(const skiff_answer* answer);
/// A detection's mask as uint8 [height, width]: 1 inside and 0 outside.
SKIFF_API skiff_status skiff_answer_mask(const skiff_answer* answer, size_t index,
                                         skiff_tensor** mask);
/// A copy of the map, [height, width]: uint8 classes, or float32 depths.
SKIFF_API skiff_status skiff_answer_map(const skiff_answer* answer, skiff_tensor** map);
/// A copy of the picture with the answer drawn on it.
SKIFF_API skiff_status skiff_answer_draw(const skiff_answer* answer, const skiff_image* image,
                                         skiff_image** drawing);
SKIFF_API void skiff_answer_destroy(skiff_answer* answer);

#ifdef __cplusplus
}
#endif
