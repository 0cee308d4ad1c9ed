// Opens the models that a command line names.
#pragma once

#include <string>

#include "skiff/model.h"

namespace skiff::cli {

Model open_model(const std::string& source);

}  // namespace skiff::cli
