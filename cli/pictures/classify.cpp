// skiff classify: names what pictures show.
#include "cli/pictures/task_command.h"

namespace skiff::cli {
namespace {

using vision::Image;

struct ClassifyArguments : OneModelArguments {
  int top = 5;
};

PictureResult classes_in(const Image& image, const std::vector<vision::Class>& classes) {
  PictureResult answer = {
      "classes", Json::array(), {}, "rrl", [=] { return draw(image, classes); }};
  for (const auto& [index, label, score] : classes) {
    answer.rows.push_back({skiff::format("{:.3f}", score), std::to_string(index), label});
    Json entry = class_json(index, label);
    entry.set("score", score_json(score));
    answer.json.push_back(entry);
  }
  return answer;
}

int classify(const ClassifyArguments& arguments, bool json) {
  vision::Classifier task(open_model(arguments.model), arguments.settings(), arguments.options);
  return answer_pictures(arguments, task, json, [&](const Page& page) {
    return classes_in(page.image, task.classify(page.image, arguments.top));
  });
}

Flags classify_flags(ClassifyArguments& arguments) {
  return arguments.task_flags({{.names = "-k,--top",
                                .value_name = "N",
                                .help = "How many classes to print",
                                .target = &arguments.top,
                                .minimum = 1}},
                              vision::kClassify);
}

}  // namespace

Command classify_command() {
  return picture_command("classify", "Name what pictures show", classify_flags, classify);
}

}  // namespace skiff::cli
