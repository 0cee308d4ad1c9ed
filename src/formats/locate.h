// From the path that a user gives to the files of one model. Names only nominate files here: it is
// the content that decides their format.
#pragma once

#include <string>

namespace skiff {

/// The file that holds the graph, for a path to that file, to its weights, to its folder, or to
/// the prefix that its files share. Throws Error if there is none, or more than one.
std::string locate_graph(const std::string& path);

/// The combined weights that go with a Paddle program; empty if there is no such file.
std::string locate_parameters(const std::string& program);

}  // namespace skiff
