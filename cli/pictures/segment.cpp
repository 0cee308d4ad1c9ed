// skiff segment: gives each pixel of pictures a class.
#include "base/ascii.h"
#include "cli/pictures/task_command.h"

namespace skiff::cli {
namespace {

using vision::Image;

PictureResult regions_in(const Image& image, const vision::Segmentation& segmentation) {
  const auto mask = [=] {
    return Image::view(vision::PixelFormat::kGrey, image.width(), image.height(),
                       {segmentation.mask.values<uint8_t>().data()});
  };
  PictureResult answer = {
      "regions", Json::array(), {}, "rrl", [=] { return draw(image, segmentation); }, mask};
  const auto all = static_cast<double>(segmentation.mask.elements());
  for (const auto& [index, label, pixels] : segmentation.regions) {
    answer.rows.push_back(
        {share_text(static_cast<double>(pixels), all), std::to_string(index), label});
    Json entry = class_json(index, label);
    entry.set("pixels", pixels);
    answer.json.push_back(entry);
  }
  return answer;
}

int segment(const OneModelArguments& arguments, bool json) {
  const std::string mask = lower_case(arguments.mask);
  if (mask.ends_with(".jpg") || mask.ends_with(".jpeg")) {
    throw UsageError("JPEG would change the mask's classes; name a .png file");
  }
  vision::Segmenter task(open_model(arguments.model), arguments.settings(), arguments.options);
  return answer_pictures(arguments, task, json, [&](const Page& page) {
    return regions_in(page.image, task.segment(page.image));
  });
}

Flags segment_flags(OneModelArguments& arguments) {
  return arguments.task_flags(
      {{"--mask", "PATH", "Write grey pictures whose levels are the classes", &arguments.mask}},
      vision::kSegment);
}

}  // namespace

Command segment_command() {
  return picture_command("segment", "Give each pixel of pictures a class", segment_flags, segment);
}

}  // namespace skiff::cli
