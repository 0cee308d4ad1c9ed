// What a text reader expects of each of PP-OCR's three networks.
#pragma once

#include "vision/config/model_config.h"

namespace skiff::vision {

inline constexpr ModelRole kOcrDetRole = {
    .preset = "ppocr-det",
    .defaults = "threshold=0.3 box-threshold=0.5 unclip=1.5 dilate=yes",
    .prefix = "det-",
    .post_process = "DBPostProcess",
    .distrusts_size = true};

inline constexpr ModelRole kOcrRecRole = {.preset = "ppocr-rec",
                                          .defaults = "threshold=0.5",
                                          .prefix = "rec-",
                                          .post_process = "CTCLabelDecode",
                                          .sizes_itself = true,
                                          .distrusts_size = true};

constexpr ModelRole ocr_cls_role(bool is_v5) {
  return {.preset = is_v5 ? "ppocr-v5-cls" : "ppocr-cls",
          .defaults = "threshold=0.9",
          .prefix = "cls-",
          .post_process = "ClsPostProcess",
          .distrusts_size = true};
}

}  // namespace skiff::vision
