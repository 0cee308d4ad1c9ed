// skiff depth: gives each pixel of pictures a distance.
#include <algorithm>

#include "cli/npy.h"
#include "cli/pictures/task_command.h"

namespace skiff::cli {
namespace {

struct DepthArguments : OneModelArguments {
  std::string output;
};

PictureResult depths_in(const vision::Image& image, const vision::DepthMap& map) {
  Tensor copy = map.depth.clone();
  const std::span<float> values = copy.values<float>();
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  const auto [least, most] = std::ranges::minmax(values);
  PictureResult answer = {"depth", Json::object(), {}, "lr", [=] { return draw(image, map); }};
  for (const auto& [name, value] :
       {std::pair{"least", least}, {"median", *middle}, {"most", most}}) {
    answer.rows.push_back({name, skiff::format("{:.3f}", value)});
    answer.json.set(name, score_json(value));
  }
  return answer;
}

int depth(const DepthArguments& arguments, bool json) {
  vision::DepthEstimator task(open_model(arguments.model), arguments.settings(), arguments.options);
  std::optional<std::pair<std::string, int>> written;
  return answer_pictures(arguments, task, json, [&](const Page& page) {
    const std::pair source(page.file, page.number);
    require(written.value_or(source) == source, "'{}' already holds another picture's depths",
            arguments.output);
    const vision::DepthMap map = task.estimate(page.image);
    if (!arguments.output.empty() && !written) {
      write_npy(arguments.output, map.depth);
      written = source;
    }
    return depths_in(page.image, map);
  });
}

Flags depth_flags(DepthArguments& arguments) {
  return arguments.task_flags(
      {{"-o,--output", "FILE", "Write one picture's depths as a .npy file", &arguments.output},
       {"--config", "FILE", "A settings file, or 'none'", &arguments.values["--config"]}},
      vision::kPreprocess);
}

}  // namespace

Command depth_command() {
  return picture_command("depth", "Give each pixel of pictures a distance", depth_flags, depth);
}

}  // namespace skiff::cli
