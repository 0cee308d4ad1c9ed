#include "cli/pictures/pictures.h"

#include <cmath>
#include <cstdio>
#include <utility>

#include "base/clock.h"
#include "base/file.h"
#include "cli/models.h"
#include "cli/pictures/files.h"
#include "platform/process.h"

namespace skiff::cli {
namespace {

/// Says on stderr where the loop is. A terminal gets one line, which is wiped before anything else
/// is printed. A log gets a line now and then, and only within a file of several pages.
class Progress {
 public:
  explicit Progress(size_t files) : files_(files) {}

  void show(size_t file, int page, int pages) {
    std::vector<std::string> parts;
    if (files_ > 1) parts.push_back(skiff::format("picture {} of {}", file + 1, files_));
    if (pages > 1) parts.push_back(skiff::format("page {} of {}", page, pages));
    if (platform::stderr_is_terminal()) {
      is_shown_ = !parts.empty();
      if (is_shown_) print_progress("\r" + join(parts, ", "));
    } else if (pages > 1 && now_seconds() - logged_ >= kSecondsBetweenLines) {
      print_progress(join(parts, ", ") + "\n");
      logged_ = now_seconds();
    }
  }

  void wipe() {
    if (std::exchange(is_shown_, false)) print_progress("\r\x1b[K");
  }

 private:
  static constexpr double kSecondsBetweenLines = 2;

  size_t files_;
  bool is_shown_ = false;
  double logged_ = now_seconds();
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

  int run() {
    for (size_t index = 0; index < pictures_.size(); ++index) {
      try {
        answer_file(index);
      } catch (const Error& error) {
        report({pictures_[index]}, error.what());
      }
    }
    return status_;
  }

 private:
  void answer_file(size_t index) {
    const std::string& file = pictures_[index];
    require(!is_folder(file), "'{}' holds no pictures", file);
    const vision::Pages pages = vision::Pages::read(file, arguments_.pages);
    for (PageName name = {file, 1, pages.size()}; name.number <= name.count; ++name.number) {
      progress_.show(index, name.number, name.count);
      try {
        answer_page(name, {file, name.number, name.count, pages.at(name.number - 1)});
      } catch (const Error& error) {
        report(name, error.what());
      }
      std::fflush(stdout);
    }
  }

  void report(const PageName& name, const std::string& message) {
    progress_.wipe();
    const bool names_it = message.find(name.text()) != std::string::npos;
    print_error(names_it ? message : skiff::format("{}: {}", name.text(), message));
    Json entry = entry_for(name);
    entry.set("error", message);
    if (json_) print_json(entry);
    std::fflush(stdout);
    status_ = kFailure;
  }

  static Json entry_for(const PageName& name) {
    if (name.count <= 1) return Json::object({{"file", name.file}});
    return Json::object({{"file", name.file}, {"page", name.number}, {"pages", name.count}});
  }

  void answer_page(const PageName& name, const Page& page) {
    const PictureResult answer = answer_(page);
    Json entry = entry_for(name);
    entry.set("width", page.image.width());
    entry.set("height", page.image.height());
    entry.set(answer.json_key, answer.json);
    if (drawings_) entry.set("drawing", drawings_.write(name, answer.draw()));
    if (masks_) entry.set("mask", masks_.write(name, answer.mask()));
    const double seconds = arguments_.time ? warm_seconds(page) : 0;
    if (arguments_.time) entry.set("seconds", seconds);
    progress_.wipe();

    if (answer.print) return answer.print();
    if (json_) return print_json(entry);
    if (pictures_.size() > 1 || name.count > 1) print_heading(name);
    print_table(answer.alignment, answer.rows);
    if (arguments_.time) print_line("{:.2f} ms on {}", seconds * 1e3, task_.device());
  }

  void print_heading(const PageName& name) {
    const std::string page = name.count > 1 ? skiff::format(", page {}", name.number) : "";
    print_line("{}==> {}{} <==", std::exchange(has_printed_, true) ? "\n" : "", visible(name.file),
               page);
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
  Progress progress_{pictures_.size()};
  bool has_printed_ = false;
  int status_ = kSuccess;
};

}  // namespace

Flags PictureArguments::flags(Flags own) {
  own.insert(own.end(),
             {{"pictures", "", "Pictures, PDFs or folders of them; - is standard input", &pictures,
               kRequired},
              {"--dpi", "N",
               "How finely to draw a PDF; at 0, a scan keeps its pixels and other pages get 200",
               &pages.dpi},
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
