#include "cli/pictures/pictures.h"

#include <cmath>
#include <cstdio>
#include <optional>

#include "base/clock.h"
#include "base/file.h"
#include "cli/models.h"
#include "cli/pictures/files.h"
#include "platform/process.h"

namespace skiff::cli {
namespace {

/// One line on a terminal, which is wiped before anything else is printed.
class Progress {
 public:
  Progress(size_t done, size_t total) : shown_(total > 1 && platform::stderr_is_terminal()) {
    if (shown_) print_progress(skiff::format("\rpicture {} of {}", done + 1, total));
  }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() {
    if (shown_) print_progress("\r\x1b[K");
  }

 private:
  bool shown_;
};

class PictureLoop {
 public:
  PictureLoop(const PictureArguments& arguments, const vision::Task& task, bool json,
              const std::function<PictureResult(const Page&)>& answer)
      : arguments_(arguments), task_(task), json_(json), answer_(answer) {
    if (drawings_.shares_a_file_with(masks_)) {
      throw UsageError("--draw and --mask would write the same files");
    }
  }

  int run() const {
    int status = kSuccess;
    for (size_t index = 0; index < pictures_.size(); ++index) {
      const std::string& picture = pictures_[index];
      try {
        answer_one(index);
      } catch (const Error& error) {
        const std::string message = error.what();
        const bool names_it = message.find("'" + picture + "'") != std::string::npos;
        print_error(names_it ? message : skiff::format("'{}': {}", picture, message));
        if (json_) print_json(Json::object({{"file", picture}, {"error", message}}));
        status = kFailure;
      }
      std::fflush(stdout);
    }
    return status;
  }

 private:
  void answer_one(size_t index) const {
    const std::string& picture = pictures_[index];
    require(!is_folder(picture), "'{}' holds no pictures", picture);
    std::optional<Progress> progress(std::in_place, index, pictures_.size());
    const Page page = {.file = picture, .image = vision::Image::read(picture)};
    const vision::Image& image = page.image;
    const PictureResult answer = answer_(page);
    Json entry = Json::object({{"file", picture},
                               {"width", image.width()},
                               {"height", image.height()},
                               {answer.json_key, answer.json}});
    if (drawings_) drawings_.write(picture, answer.draw());
    if (masks_) masks_.write(picture, answer.mask());
    if (drawings_) entry.set("drawing", drawings_.file_for(picture));
    if (masks_) entry.set("mask", masks_.file_for(picture));
    const double seconds = arguments_.time ? warm_seconds(page) : 0;
    if (arguments_.time) entry.set("seconds", seconds);
    progress.reset();

    if (answer.print) return answer.print();
    if (json_) return print_json(entry);
    if (pictures_.size() > 1) print_line("{}==> {} <==", index == 0 ? "" : "\n", visible(picture));
    print_table(answer.alignment, answer.rows);
    if (arguments_.time) print_line("{:.2f} ms on {}", seconds * 1e3, task_.device());
  }

  /// The first run also planned, and perhaps compiled. This is the best of a few more.
  double warm_seconds(const Page& page) const {
    double best = INFINITY;
    const double first = now_seconds();
    for (int run = 0; run == 0 || (run < 10 && now_seconds() - first < 0.5); ++run) {
      const double start = now_seconds();
      answer_(page);
      best = std::min(best, now_seconds() - start);
    }
    return best;
  }

  const PictureArguments& arguments_;
  const vision::Task& task_;
  bool json_;
  const std::function<PictureResult(const Page&)>& answer_;
  std::vector<std::string> pictures_ =
      list_pictures(arguments_.pictures, {arguments_.draw, arguments_.mask});
  DrawingFiles drawings_{arguments_.draw, pictures_};
  DrawingFiles masks_{arguments_.mask, pictures_};
};

}  // namespace

Flags PictureArguments::flags(Flags own) {
  own.insert(own.end(),
             {{"pictures", "", "JPEG, PNG or BMP files, or folders of them", &pictures, kRequired},
              {"--draw", "PATH", "Write annotated pictures: to a folder, or one to a file", &draw},
              {"-v,--verbose", "", "Print the settings in use, and where each came from", &verbose},
              {"--time", "", "Print the time from pixels to answer, once warm", &time}});
  return own;
}

void PictureArguments::add_settings(Flags& flags, unsigned tasks, std::string_view prefix) {
  for (const vision::SettingSpec& spec : vision::kSettingSpecs) {
    if ((spec.tasks & tasks) == 0) continue;
    auto& [flag, value] =
        *values.try_emplace("--" + vision::prefixed_name(prefix, spec.name)).first;
    flags.push_back({flag.c_str(), spec.type.value_name, spec.help, &value});
  }
}

vision::Settings PictureArguments::settings() const {
  vision::Settings given;
  for (const auto& [flag, value] : values) {
    if (!value.empty()) given.emplace(flag.substr(2), local_file(value));
  }
  return given;
}

void print_settings(const std::vector<vision::Setting>& settings) {
  for (const auto& [name, value, source] : settings) {
    print_progress(visible(skiff::format("--{:<18} {:<20} ({})", name, value, source)) + "\n");
  }
}

int answer_pictures(const PictureArguments& arguments, const vision::Task& task, bool json,
                    const std::function<PictureResult(const Page&)>& answer) {
  if (arguments.verbose) print_settings(task.settings());
  const int status = PictureLoop(arguments, task, json, answer).run();
  print_warnings(task.warnings());
  return status;
}

}  // namespace skiff::cli
