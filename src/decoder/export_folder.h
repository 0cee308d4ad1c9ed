// The files that exporters put beside a decoder.
#pragma once

#include "skiff/decoder.h"

namespace skiff::decoding {

/// With the parts that the decoder needs, and the limit, from the folder of its file.
DecoderModels completed(DecoderModels models);

}  // namespace skiff::decoding
