// Named sets of settings, each as a family of models was trained.
#include "vision/config/layered_config.h"

namespace skiff::vision {
namespace {

struct Preset {
  std::string_view name;
  /// Its differences from kPlain. A model that fixes its input size overrides `size`.
  std::string_view settings;
};

constexpr std::string_view kPlain =
    "fit=none crop-ratio=0.875 multiple=1 rounding=nearest pad-multiple=1 fill=zero "
    "interpolation=linear channels=rgb scale=1/255 mean=0 std=1";

#define SKIFF_IMAGENET_LEVELS " mean=0.485,0.456,0.406 std=0.229,0.224,0.225"

constexpr Preset kPresets[] = {
    {"plain", "fit=none"},
    {"imagenet", "fit=crop size=224" SKIFF_IMAGENET_LEVELS},
    {"inception", "fit=crop size=299 mean=0.5 std=0.5"},
    {"caffe", "fit=crop size=224 channels=bgr scale=1 mean=104,117,123"},
    {"paddle-detection", "fit=stretch size=640 interpolation=cubic" SKIFF_IMAGENET_LEVELS},
    {"pp-yoloe", "fit=stretch size=640 interpolation=cubic"},
    {"blazeface", "fit=shrink size=1024 channels=bgr scale=1 mean=104,117,123 std=127.502231"},
    {"ssd", "fit=stretch size=300 scale=1 mean=127 std=128"},
    {"yolo", "fit=letterbox size=640 fill=114"},
    {"detr",
     "fit=within size=1333x800 rounding=torchvision "
     "interpolation=pillow-linear-fixed" SKIFF_IMAGENET_LEVELS},
    {"rtdetr", "fit=stretch size=640"},
    {"yunet", "fit=area size=1920x1080 pad-multiple=32 fill=0 channels=bgr scale=1"},
    {"fastestdet", "fit=stretch size=352 interpolation=area channels=bgr"},
    {"paddle-seg", "fit=stretch size=512 mean=0.5 std=0.5"},
    {"ppocr-det", "fit=area size=960 multiple=32 channels=bgr" SKIFF_IMAGENET_LEVELS},
    {"ppocr-cls", "fit=corner size=192x48 channels=bgr mean=0.5 std=0.5"},
    {"ppocr-v5-cls", "fit=stretch size=160x80" SKIFF_IMAGENET_LEVELS},
    {"ppocr-rec", "fit=corner size=320x48 channels=bgr mean=0.5 std=0.5"},
};

#undef SKIFF_IMAGENET_LEVELS

}  // namespace

void LayeredConfig::apply_preset(std::string_view name, std::string_view source) {
  std::vector<std::string> names;
  for (const Preset& preset : kPresets) {
    if (names.emplace_back(preset.name) != lower_case(std::string(name))) continue;
    set_source(skiff::format("{} {}", source, preset.name), Origin::kDefault);
    reset_preprocessing();
    return set_all(preset.settings);
  }
  fail("there is no preset '{}'; there are {}", name, join(names, ", "));
}

void LayeredConfig::reset_preprocessing() { set_all(kPlain); }

}  // namespace skiff::vision
