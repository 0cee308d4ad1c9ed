// Packed weights, shared by every plan and every predictor of one model.
//
// A back end picks its algorithm for each input shape, and asks here for the weights in that
// algorithm's form. An entry lives as long as the constant that it was made from: for ever for the
// model's weights, and with the plan for a constant that was folded from a shape.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "platform/process_lock.h"
#include "skiff/tensor.h"

namespace skiff {

class WeightCache {
 public:
  struct Packed {
    std::shared_ptr<const void> object;
    int64_t bytes = 0;
  };

  WeightCache() = default;
  WeightCache(const WeightCache&) = delete;
  WeightCache& operator=(const WeightCache&) = delete;
  ~WeightCache();

  /// The `form` of `source`, made by `pack` on the first request. `form` must name all that the
  /// result depends on besides the source's elements and shape: back end, device, tile, type.
  /// The object must not hold on to `source`. `pack` may itself call get().
  template <class T>
  std::shared_ptr<const T> get(const Tensor& source, std::string_view form,
                               const std::function<Packed()>& pack) {
    return std::static_pointer_cast<const T>(find_or_pack(source, form, pack));
  }

  /// Drops the entries whose constants are gone.
  void sweep();
  int64_t bytes() const;

 private:
  struct Entry {
    std::weak_ptr<const void> source;
    Shape shape;
    std::string form;
    Packed packed;
  };
  using Entries = std::multimap<const void*, Entry>;

  Entries& entries(const platform::ProcessLock& lock) const;
  std::shared_ptr<const void> find_or_pack(const Tensor& source, std::string_view form,
                                           const std::function<Packed()>& pack);

  mutable platform::ProcessLock::Holder holder_;
  mutable Entries entries_;  // by the address of the source
};

}  // namespace skiff
