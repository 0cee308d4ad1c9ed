#include "cli/output.h"

#include <algorithm>
#include <cstdio>

#include "cli/command.h"

namespace skiff::cli {
namespace {

void write_line(std::FILE* stream, std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stream);
  std::fputc('\n', stream);
}

void print_notice(std::string_view kind, std::string_view message) {
  std::fflush(stdout);  // keeps the order where both streams go to one place
  write_line(stderr, skiff::format("skiff: {}: {}", kind, visible(message, "\n")));
}

size_t count_characters(std::string_view text) {
  return std::count_if(text.begin(), text.end(), [](char byte) { return (byte & 0xC0) != 0x80; });
}

std::string with_prefix(double value, std::string_view unit) {
  std::string_view prefix;
  for (const std::string_view larger : {"k", "M", "G", "T"}) {
    if (value < 1000) break;
    value /= 1000;
    prefix = larger;
  }
  const bool bare = prefix.empty() && unit.empty();
  return skiff::format("{:.4g}{}{}{}", value, bare ? "" : " ", prefix, unit);
}

}  // namespace

std::string visible(std::string_view text, std::string_view kept) {
  std::string result;
  for (const char character : text) {
    const auto code = static_cast<unsigned char>(character);
    if ((code < 0x20 || code == 0x7F) && kept.find(character) == std::string_view::npos) {
      result += skiff::format("\\x{:02x}", code);
    } else {
      result += character;
    }
  }
  return result;
}

void print_line(std::string_view text) { write_line(stdout, visible(text, "\t\n")); }
void print_json(const Json& json) { write_line(stdout, json.dump()); }
void print_progress(const std::string& text) { std::fputs(text.c_str(), stderr); }

void print_error(std::string_view message) { print_notice("error", message); }

void print_warnings(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) print_notice("warning", warning);
}

void print_table(std::string_view alignment, const std::vector<Row>& rows) {
  std::vector<size_t> widths(alignment.size());
  for (const Row& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      widths.at(column) = std::max(widths.at(column), count_characters(visible(row[column])));
    }
  }
  for (const Row& row : rows) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column) {
      const std::string cell = visible(row[column]);
      const std::string padding(widths[column] - count_characters(cell), ' ');
      line += alignment[column] == 'r' ? padding + cell : cell + padding;
      line += "  ";
    }
    line.erase(line.find_last_not_of(' ') + 1);
    write_line(stdout, line);
  }
}

std::string bytes_text(int64_t bytes) { return with_prefix(static_cast<double>(bytes), "B"); }
std::string count_text(double count) { return with_prefix(count, ""); }

std::string share_text(double part, double whole) {
  return whole > 0 ? skiff::format("{:.1f}%", 100 * part / whole) : "-";
}

std::string type_text(const TensorInfo& tensor) {
  return skiff::format("{} {}", tensor.dtype, tensor.shape ? to_string(*tensor.shape) : "[...]");
}

}  // namespace skiff::cli
