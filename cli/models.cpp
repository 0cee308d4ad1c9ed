#include "cli/models.h"

#include "cli/hub_client.h"
#include "hub/fetch.h"
#include "hub/pinned.h"

namespace skiff::cli {

Model open_model(const std::string& source) {
  return Model::load(hub::is_address(source) ? hub::fetch_model(python_hub_client(), source)
                                             : source);
}

std::string local_file(const std::string& source) {
  return hub::is_address(source) ? hub::fetch_file(python_hub_client(), source) : source;
}

std::string default_ocr_model(std::string_view role, std::string_view size) {
  return hub::fetch_pinned(python_hub_client(), hub::pinned_ocr_model(role, size));
}

}  // namespace skiff::cli
