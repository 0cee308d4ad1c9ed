#include "cli/models.h"

namespace skiff::cli {

Model open_model(const std::string& source) { return Model::load(source); }

}  // namespace skiff::cli
