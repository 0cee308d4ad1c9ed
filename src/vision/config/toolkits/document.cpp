#include "vision/config/toolkits/document.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <map>
#include <nlohmann/json.hpp>
#include <sstream>

#include "base/error.h"

namespace skiff::vision {
namespace {

using Kind = DocumentNode::Kind;

/// Grows a tree from a parser's events.
class TreeBuilder {
 public:
  explicit TreeBuilder(std::deque<DocumentNode>& entries) : entries_(entries) {}

  DocumentNode& add(Kind kind, std::string text = {}) {
    DocumentNode& entry =
        entries_.emplace_back(DocumentNode{.kind = kind, .text = std::move(text)});
    attach(entry);
    if (entry.is_list() || entry.is_map()) open_.push_back(&entry);
    return entry;
  }
  void attach(const DocumentNode& entry) {
    (open_.empty() ? roots_ : open_.back()->items).push_back(&entry);
  }
  void note_anchor() {
    if (!open_.empty()) open_.back()->holds_anchor = true;
  }
  void close() {
    const bool holds_anchor = open_.back()->holds_anchor;
    open_.pop_back();
    if (holds_anchor) note_anchor();
  }

  /// Empty documents, such as a last "---" leaves, do not count.
  const DocumentNode& root() {
    std::erase_if(roots_, [](const DocumentNode* entry) { return entry->is_null(); });
    if (roots_.empty()) return entries_.emplace_back();
    require(roots_.size() == 1, "{}a second document begins; keep only one",
            roots_.back()->where());
    return *roots_.front();
  }

 private:
  std::deque<DocumentNode>& entries_;
  std::vector<DocumentNode*> open_;
  std::vector<const DocumentNode*> roots_;
};

class YamlEvents : public YAML::EventHandler {
 public:
  YamlEvents(TreeBuilder& tree, std::string_view text) : tree_(tree), text_(text) {}

  void OnDocumentStart(const YAML::Mark& mark) override {
    // At a stray comma, yaml-cpp begins empty documents without end.
    require(mark.pos > document_start_, "line {}: unexpected text", mark.line + 1);
    document_start_ = mark.pos;
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    DocumentNode& entry = add(Kind::kNull, mark, anchor);
    const std::string_view rest = text_.substr(std::min<size_t>(mark.pos, text_.size()));
    for (const char* spelling : {"~", "null", "Null", "NULL"}) {
      if (rest.starts_with(spelling)) entry.text = spelling;
    }
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const DocumentNode& entry = *anchors_.at(anchor);
    // Lists of names are copied out, so one long name must not stand for all of them.
    constexpr size_t kSpareBytes = 1 << 16;
    repeated_bytes_ += entry.text.size();
    require(repeated_bytes_ <= text_.size() + kSpareBytes,
            "line {}: its aliases repeat more text than the file holds", mark.line + 1);
    tree_.attach(entry);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    require(tag != "?" || value.find(":\u00A0") == std::string::npos,
            "line {}: a no-break space follows a colon; type a plain space", mark.line + 1);
    DocumentNode& entry = add(Kind::kScalar, mark, anchor);
    entry.text = value;
    entry.is_merge_key = value == "<<" && (tag == "?" || tag.ends_with(":merge"));
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    add(Kind::kList, mark, anchor);
  }
  void OnSequenceEnd() override { tree_.close(); }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    add(Kind::kMap, mark, anchor);
  }
  void OnMapEnd() override { tree_.close(); }

 private:
  DocumentNode& add(Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    DocumentNode& entry = tree_.add(kind);
    entry.line = mark.line + 1;
    if (anchor != YAML::NullAnchor) {
      anchors_[anchor] = &entry;
      entry.holds_anchor = true;
      tree_.note_anchor();
    }
    return entry;
  }

  TreeBuilder& tree_;
  std::string_view text_;
  std::map<YAML::anchor_t, const DocumentNode*> anchors_;
  size_t repeated_bytes_ = 0;
  int document_start_ = -1;
};

/// nlohmann's SAX interface.
struct JsonEvents {
  TreeBuilder& tree;

  bool null() { return add(Kind::kNull); }
  bool boolean(bool value) { return add(Kind::kScalar, value ? "true" : "false"); }
  bool number_integer(int64_t value) { return add(Kind::kScalar, std::to_string(value)); }
  bool number_unsigned(uint64_t value) { return add(Kind::kScalar, std::to_string(value)); }
  bool number_float(double value, const std::string& /*text*/) {
    return add(Kind::kScalar, skiff::format("{}", value));
  }
  bool string(std::string& text) { return add(Kind::kScalar, std::move(text)); }
  bool binary(nlohmann::json::binary_t& /*bytes*/) { return add(Kind::kNull); }
  bool key(std::string& text) { return string(text); }
  bool start_object(size_t /*count*/) { return add(Kind::kMap); }
  bool start_array(size_t /*count*/) { return add(Kind::kList); }
  bool end_object() { return end_array(); }
  bool end_array() {
    tree.close();
    return true;
  }
  static bool parse_error(size_t /*position*/, const std::string& /*token*/,
                          const std::exception& error) {
    const std::string_view message = error.what();
    fail("{}", message.substr(message.find(' ') + 1));  // after the exception's number
  }

  bool add(Kind kind, std::string text = {}) {
    tree.add(kind, std::move(text));
    return true;
  }
};

const DocumentNode& parse(const std::string& text, Document::Syntax syntax,
                          std::deque<DocumentNode>& entries) {
  TreeBuilder tree(entries);
  if (syntax == Document::Syntax::kJson) {
    JsonEvents events = {tree};
    nlohmann::json::sax_parse(text, &events);
    return tree.root();
  }
  try {
    std::istringstream stream(text);
    YAML::Parser parser(stream);
    YamlEvents events(tree, text);
    while (parser.HandleNextDocument(events)) continue;
  } catch (const YAML::Exception& error) {
    const char* cause = "";
    if (text.find(":\u00A0") != std::string::npos) cause = "; a no-break space follows a colon";
    if (text.find("\n\t") != std::string::npos) cause = "; indent with spaces, not tabs";
    fail("line {}: {}{}", std::max(error.mark.line, 0) + 1, error.msg, cause);
  }
  return tree.root();
}

}  // namespace

std::string DocumentNode::where() const { return line > 0 ? skiff::format("line {}: ", line) : ""; }

Document::Document(const std::string& text, Syntax syntax)
    : root_(&parse(text, syntax, entries_)) {}

}  // namespace skiff::vision
