// The command's way to the hub: it carries python/skiff/_hub_client.py as text, and has a Python
// run that. Any Python with huggingface_hub will do, with or without the package skiff.
#pragma once

#include "hub/client.h"

namespace skiff::cli {

/// It looks for a Python only when it is called.
hub::Client python_hub_client();

}  // namespace skiff::cli
