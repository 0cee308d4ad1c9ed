// Reads FlatBuffers without generated code: fields are read by their slot, and each goes through
// the library's verifier first.
#pragma once

#include <flatbuffers/flatbuffers.h>

#include <cstring>

#include "base/error.h"
#include "base/file.h"
#include "skiff/tensor.h"

namespace skiff {

inline void check_intact(bool verified) { require(verified, "the file is truncated or damaged"); }

/// One buffer, which other data may follow. It is copied only if it is unaligned.
class FlatBuffer {
 public:
  explicit FlatBuffer(Bytes bytes)
      : bytes_(aligned(bytes.first(std::min<size_t>(bytes.size(), kMaxBytes)))),
        verifier_(bytes_.values<uint8_t>().data(), bytes_.bytes(), /*max_depth=*/16, kMaxTables),
        budget_(kMaxExpansion * bytes_.elements()) {}
  FlatBuffer(const FlatBuffer&) = delete;
  FlatBuffer& operator=(const FlatBuffer&) = delete;

  flatbuffers::Verifier& verifier() { return verifier_; }

  const flatbuffers::Table* root() {
    check_intact(verifier_.VerifyOffset(0) != 0);
    return flatbuffers::GetRoot<flatbuffers::Table>(bytes_.data());
  }

  void spend(size_t bytes) { check_intact((budget_ -= static_cast<int64_t>(bytes)) >= 0); }

 private:
  static constexpr size_t kMaxBytes = FLATBUFFERS_MAX_BUFFER_SIZE - 1;
  static constexpr flatbuffers::uoffset_t kMaxTables = 1 << 24;
  /// Offsets may share their target, so a small file could otherwise unfold to any size.
  static constexpr int64_t kMaxExpansion = 16;

  static Tensor aligned(Bytes bytes) {
    check_intact(bytes.size() >= 8);
    return reinterpret_cast<uintptr_t>(bytes.data()) % 8 == 0
               ? Tensor::view(DType::kUInt8, {std::ssize(bytes)}, bytes.data())
               : Tensor::copy_of(DType::kUInt8, {std::ssize(bytes)}, bytes);
  }

  Tensor bytes_;
  flatbuffers::Verifier verifier_;
  int64_t budget_;
};

/// A table. One that is absent is false, and reads as if all its fields were absent.
class FlatTable {
 public:
  FlatTable() = default;
  explicit FlatTable(FlatBuffer& buffer) : FlatTable(&buffer, buffer.root()) {}

  explicit operator bool() const { return table_ != nullptr; }

  template <class T>
  T number(int slot, T absent = 0) const {
    if (table_ == nullptr) return absent;
    check_intact(table_->VerifyField<T>(buffer_->verifier(), field(slot), sizeof(T)));
    return table_->GetField<T>(field(slot), absent);
  }

  FlatTable record(int slot) const { return {buffer_, pointer<flatbuffers::Table>(slot)}; }
  std::string string(int slot) const { return text(pointer<flatbuffers::String>(slot)); }

  Bytes bytes(int slot) const {
    const auto* stored = vector<uint8_t>(slot);
    return stored == nullptr ? Bytes() : std::as_bytes(std::span(stored->data(), stored->size()));
  }

  template <class List, class Stored>
  List numbers(int slot) const {
    const auto* stored = vector<Stored>(slot);
    if (stored == nullptr) return {};
    buffer_->spend(stored->size() * (sizeof(typename List::value_type) - sizeof(Stored)));
    List list(stored->size());
    for (size_t i = 0; i < list.size(); ++i) {
      Stored item;  // copied, as the verifier holds 8-byte items only to an alignment of 4
      std::memcpy(&item, stored->Data() + i * sizeof(Stored), sizeof(Stored));
      list[i] = item;
    }
    return list;
  }

  std::vector<std::string> strings(int slot) const {
    std::vector<std::string> list;
    if (const auto* stored = vector<flatbuffers::Offset<flatbuffers::String>>(slot)) {
      for (const flatbuffers::String* item : *stored) list.push_back(text(item));
    }
    return list;
  }

  std::vector<FlatTable> records(int slot) const {
    std::vector<FlatTable> list;
    if (const auto* stored = vector<flatbuffers::Offset<flatbuffers::Table>>(slot)) {
      for (const flatbuffers::Table* item : *stored) list.push_back({buffer_, item});
    }
    return list;
  }

 private:
  /// What a table or a string costs in memory, however little the file spends on it.
  static constexpr size_t kObjectBytes = 64;

  FlatTable(FlatBuffer* buffer, const flatbuffers::Table* table) : buffer_(buffer), table_(table) {
    if (table == nullptr) return;
    buffer->spend(kObjectBytes);
    check_intact(table->VerifyTableStart(buffer->verifier()) && buffer->verifier().EndTable());
  }

  static flatbuffers::voffset_t field(int slot) {
    return flatbuffers::FieldIndexToOffset(static_cast<flatbuffers::voffset_t>(slot));
  }

  template <class T>
  const T* pointer(int slot) const {
    if (table_ == nullptr) return nullptr;
    check_intact(table_->VerifyOffset(buffer_->verifier(), field(slot)));
    return table_->GetPointer<const T*>(field(slot));
  }

  template <class T>
  const flatbuffers::Vector<T>* vector(int slot) const {
    const auto* stored = pointer<flatbuffers::Vector<T>>(slot);
    if (stored == nullptr) return nullptr;
    check_intact(buffer_->verifier().VerifyVector(stored));
    buffer_->spend(stored->size() * sizeof(T));
    return stored;
  }

  std::string text(const flatbuffers::String* stored) const {
    if (stored == nullptr) return {};
    check_intact(buffer_->verifier().VerifyString(stored));
    buffer_->spend(kObjectBytes + stored->size());
    return stored->str();
  }

  FlatBuffer* buffer_ = nullptr;
  const flatbuffers::Table* table_ = nullptr;
};

}  // namespace skiff
