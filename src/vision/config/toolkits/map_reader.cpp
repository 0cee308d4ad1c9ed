#include "vision/config/toolkits/map_reader.h"

#include <numeric>
#include <set>

namespace skiff::vision {
namespace {

/// Letters added, dropped, changed or swapped with a neighbour.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::vector<size_t>> cost(a.size() + 1, std::vector<size_t>(b.size() + 1));
  std::iota(cost[0].begin(), cost[0].end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    cost[i][0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1,
                             cost[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost.back().back();
}

/// Both are in lower case. Short words lie too near to one another to allow a slip.
bool is_misspelling(std::string_view key, std::string_view word) {
  const size_t allowed = std::min<size_t>(word.size() / 5, 2);
  if (key.size() > word.size() + allowed || word.size() > key.size() + allowed) return false;
  return edit_distance(key, word) <= allowed;
}

std::vector<const DocumentNode*> one_or_many(const DocumentNode& entry) {
  return entry.is_list() ? entry.items : std::vector{&entry};
}

}  // namespace

MapReader::MapReader(const DocumentNode& map) {
  if (map.is_null()) return;
  // A map's own keys beat those that it merges, and an earlier merge beats a later one. So the
  // first value wins in a depth-first walk, and no map needs a second visit.
  std::vector<const DocumentNode*> waiting = {&map};
  std::set<const DocumentNode*> visited;
  while (!waiting.empty()) {
    const DocumentNode& next = *waiting.back();
    waiting.pop_back();
    if (!visited.insert(&next).second) continue;
    if (next.is_list() && &next != &map) {
      waiting.insert(waiting.end(), next.items.rbegin(), next.items.rend());
      continue;
    }
    require(next.is_map(), "{}expected keys with values", next.where());
    std::map<std::string_view, const DocumentNode*> own;
    for (size_t i = 0; i + 1 < next.items.size(); i += 2) {
      const DocumentNode* key = next.items[i];
      const DocumentNode* value = next.items[i + 1];
      const auto [first, is_new] = own.emplace(key->text, value);
      require(is_new || (value->is_scalar() && value->text == first->second->text),
              "{}'{}' is given twice", key->where(), key->text);
      if (key->is_merge_key) {
        waiting.push_back(value);
      } else {
        fields_.emplace(key->text, Field{key, value});
      }
    }
  }
}

std::vector<std::string> MapReader::keys() const {
  std::vector<std::string> all;
  for (const auto& [key, field] : fields_) all.emplace_back(key);
  return all;
}

bool MapReader::has(std::string_view key) {
  const auto found = fields_.find(key);
  if (found == fields_.end()) return false;
  found->second.is_read |= found->second.value->is_null();
  return !found->second.value->is_null();
}

const DocumentNode& MapReader::get(std::string_view key) {
  static const DocumentNode kAbsent;
  const auto found = fields_.find(key);
  if (found == fields_.end()) return kAbsent;
  found->second.is_read = true;
  return *found->second.value;
}

void MapReader::reject(std::string_view key, std::string_view expected) {
  require(has(key), "'{}' is missing", key);
  const DocumentNode& value = get(key);
  fail("{}'{}' must be {}{}", value.where(), key, expected,
       value.is_scalar() ? ", not '" + value.text + "'" : "");
}

std::string MapReader::text(std::string_view key, const char* fallback) {
  if (!has(key) && fallback != nullptr) return fallback;
  if (!get(key).is_scalar()) reject(key, "a single value");
  return get(key).text;
}

std::string MapReader::choice(std::string_view key, std::string_view allowed) {
  const std::vector<std::string> words = split(allowed, ' ');
  std::string value = lower_case(text(key, words[0].c_str()));
  if (!is_among(value, allowed)) reject(key, join(words, " or ") + " for Skiff");
  return value;
}

bool MapReader::flag(std::string_view key, bool fallback) {
  if (!has(key)) return fallback && !fields_.contains(key);
  const std::string value = lower_case(text(key));
  if (!is_among(value, "true yes on 1 false no off 0")) reject(key, "true or false");
  return is_among(value, "true yes on 1");
}

double MapReader::number(std::string_view key, std::optional<double> fallback) {
  const std::optional<double> value = has(key) ? parse_number(get(key).text) : fallback;
  if (!value) reject(key, "a number");
  return *value;
}

int MapReader::integer(std::string_view key, std::optional<int> fallback) {
  const std::optional<int> value = has(key) ? parse_whole_number(get(key).text) : fallback;
  if (!value) reject(key, "a whole number");
  return *value;
}

std::string MapReader::channel_values(std::string_view key, const char* fallback) {
  if (!has(key) && fallback != nullptr) return fallback;
  std::vector<std::string> values;
  for (const DocumentNode* item : one_or_many(get(key))) values.push_back(item->text);
  const auto is_number = [](const std::string& value) { return parse_number(value).has_value(); };
  if ((values.size() != 1 && values.size() != 3) || !std::ranges::all_of(values, is_number)) {
    reject(key, "one number, or a list of three");
  }
  return join(values, ",");
}

Size MapReader::sides(std::string_view key, SideOrder order) {
  std::vector<int> values;
  for (const DocumentNode* item : one_or_many(get(key)))
    values.push_back(parse_whole_number(item->text).value_or(0));
  if (values.size() == 3 && (values[0] == 1 || values[0] == 3)) values.erase(values.begin());
  const auto is_side = [](int value) { return value >= 1 && value <= kMaxSide; };
  if (values.empty() || values.size() > 2 || !std::ranges::all_of(values, is_side)) {
    reject(key, skiff::format("one side or two, from 1 to {}", kMaxSide));
  }
  if (order == kHeightFirst) return {values.back(), values.front()};
  return {values.front(), values.back()};
}

void MapReader::pass(std::string_view keys) {
  for (const std::string& key : split(keys, ' ')) get(key);
}

void MapReader::pass_nulls() {
  for (auto& [key, field] : fields_) field.is_read |= field.value->is_null();
}

void MapReader::require_off(std::string_view keys) {
  for (const std::string& key : split(keys, ' ')) {
    const DocumentNode& value = get(key);
    require(value.is_null() || is_among(lower_case(value.text), "false no off 0"),
            "{}Skiff lacks what '{}' asks for", value.where(), key);
  }
}

void MapReader::finish() const {
  for (const auto& [key, field] : fields_) {
    require(field.is_read, "{}Skiff knows no '{}' here; check its spelling and indentation",
            field.key->where(), key);
  }
}

void MapReader::finish_among(std::string_view meaningful) const {
  const std::vector<std::string> words = split(meaningful, ' ');
  for (const auto& [key, field] : fields_) {
    if (field.is_read || field.value->holds_anchor) continue;  // an anchor serves elsewhere
    const std::string lower = lower_case(std::string(key));
    require(!is_among(key, meaningful), "{}'{}' has no effect where it stands", field.key->where(),
            key);
    for (const std::string& word : words) {
      require(!is_misspelling(lower, lower_case(word)), "{}Skiff knows no '{}'; is it '{}'?",
              field.key->where(), key, word);
    }
  }
}

ClassNames read_names(const DocumentNode& names) {
  const auto name_of = [](const DocumentNode& item) {
    require(item.is_scalar() || item.is_null(), "{}expected a name", item.where());
    return item.text;
  };
  require(!names.is_scalar(), "{}expected a list of names", names.where());
  ClassNames read;
  if (names.is_list()) {
    for (const DocumentNode* item : names.items) read.entries.push_back(name_of(*item));
    return read;
  }
  MapReader fields(names);
  for (const std::string& key : fields.keys()) {
    const int index = parse_whole_number(key).value_or(-1);
    require(index >= 0, "{}'{}' is not the number of a class", names.where(), key);
    read.classes.push_back(index);
    read.entries.push_back(name_of(fields.get(key)));
  }
  return read;
}

}  // namespace skiff::vision
