// From the path that a user gives to the files of one model, on a disk or in a repository that is
// yet to be downloaded. Names only nominate files here: it is the content that decides their
// format.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace skiff {

/// "hands.task#detector" is the file "hands.task" and the part "#detector".
struct PathAndPart {
  std::string path;
  std::string part;
};
/// Splits at the last '#' before which the path is one that `exists`, unless all of it is one.
PathAndPart split_part(const std::string& path,
                       const std::function<bool(const std::string&)>& exists);
/// The same on this disk.
PathAndPart split_local_part(const std::string& path);

/// The file that holds the graph, for a path to that file, to its weights, to its folder, or to
/// the prefix that its files share. Throws Error if there is none, or more than one.
std::string locate_graph(const std::string& path);

/// The combined weights that go with a Paddle program; empty if there is no such file.
std::string locate_parameters(const std::string& program);

struct FileTree {
  /// The folder on disk; empty where only the names are known.
  std::string root;
  /// Below the root, with forward slashes, sorted.
  std::vector<std::string> files;

  bool has(const std::string& file) const;
};

/// "a/b/" for "a/b/c.onnx", and "" for a file in the root.
std::string folder_prefix(const std::string& file);

/// As locate_graph, for a path below the root, which errors call `shown`. Empty if there is none.
std::string choose_graph(const FileTree& tree, const std::string& wanted, const std::string& shown);

/// A Paddle program's one file of weights or, failing that, all that may hold one parameter each.
/// Empty for any other graph.
std::vector<std::string> paddle_weights(const FileTree& tree, const std::string& graph);

}  // namespace skiff
