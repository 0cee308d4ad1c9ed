// A YAML or JSON file as a tree of text.
//
// An alias points at its anchor's entry and is never expanded, so a tree is no larger than its
// file. Merge keys and repeated keys stay as they were written, for MapReader to resolve.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

namespace skiff::vision {

struct DocumentNode {
  enum class Kind : uint8_t { kNull, kScalar, kList, kMap };

  Kind kind = Kind::kNull;
  std::string text;                        ///< a null has its spelling, such as "~"
  std::vector<const DocumentNode*> items;  ///< a map's keys and values take turns
  int line = 0;                            ///< from 1; 0 in JSON
  bool is_merge_key = false;
  bool holds_anchor = false;

  bool is_null() const { return kind == Kind::kNull; }
  bool is_scalar() const { return kind == Kind::kScalar; }
  bool is_list() const { return kind == Kind::kList; }
  bool is_map() const { return kind == Kind::kMap; }
  /// "line 3: " or nothing, to begin a message.
  std::string where() const;
};

class Document {
 public:
  enum class Syntax : uint8_t { kYaml, kJson };

  /// Throws Error for bad syntax, and for a YAML file of several documents.
  Document(const std::string& text, Syntax syntax);
  Document(const Document&) = delete;
  Document& operator=(const Document&) = delete;

  const DocumentNode& root() const { return *root_; }

 private:
  std::deque<DocumentNode> entries_;
  const DocumentNode* root_;
};

}  // namespace skiff::vision
