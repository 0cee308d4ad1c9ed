#include "gpu/execution/program_cache.h"

#include <algorithm>
#include <atomic>
#include <thread>

#include "base/hash.h"

namespace skiff::gpu {
namespace {

/// Past this many programs in memory, those that no plan uses are dropped.
constexpr size_t kMaxPrograms = 512;
constexpr size_t kMaxBuildThreads = 16;

/// Calls `job` for 0 to count - 1 on several threads, and throws what the first failure threw.
template <class Job>
void in_parallel(size_t count, size_t threads, const Job& job) {
  std::atomic<size_t> next = 0;
  std::vector<std::exception_ptr> failures(count);
  const auto work = [&] {
    for (size_t i = next++; i < count; i = next++) {
      try {
        job(i);
      } catch (...) {
        failures[i] = std::current_exception();
        next = count;
      }
    }
  };
  std::vector<std::thread> helpers;
  try {
    while (helpers.size() + 1 < std::min(count, threads)) helpers.emplace_back(work);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): fewer threads do it all
  }
  work();
  for (std::thread& helper : helpers) helper.join();
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace

uint64_t hash_of(const ProgramSource& source) {
  uint64_t result = hash_bytes(as_bytes(source.prelude), source.exact_division ? 1 : 0);
  for (const std::string_view name : source.files) result = hash_bytes(as_bytes(name), result);
  return result;
}

std::vector<CompiledProgram> ProgramCache::get(std::span<const ProgramSource* const> sources,
                                               const DiskCache& cache) {
  const uint64_t identity = cache.identity();
  std::vector<uint64_t> keys;
  std::map<uint64_t, CompiledProgram> found;
  std::vector<std::pair<const ProgramSource*, CompiledProgram*>> missing;
  for (const ProgramSource* source : sources) {
    keys.push_back(hash_of(*source) ^ identity);
    const auto [entry, is_new] = found.emplace(keys.back(), recall(keys.back()));
    if (is_new && !entry->second) missing.emplace_back(source, &entry->second);
  }

  std::atomic<bool> compiled = false;
  const size_t threads =
      builds_in_parallel_ ? std::min<size_t>(std::thread::hardware_concurrency(), kMaxBuildThreads)
                          : 1;
  in_parallel(missing.size(), threads, [&](size_t i) {
    const ProgramSource& source = *missing[i].first;
    CompiledProgram& program = *missing[i].second;
    if (const auto binary = cache.read(hash_of(source))) program = context_.load(*binary, source);
    if (!program) {
      program = context_.compile(source);
      save(source, program, cache);
      compiled = true;
    }
    remember(hash_of(source) ^ identity, program);
  });
  if (compiled) cache.prune();

  std::vector<CompiledProgram> result;
  result.reserve(keys.size());
  for (const uint64_t key : keys) result.push_back(found[key]);
  return result;
}

void ProgramCache::keep(const ProgramSource& source, const CompiledProgram& program,
                        const DiskCache& cache) {
  const uint64_t key = hash_of(source) ^ cache.identity();
  if (recall(key)) return;
  save(source, program, cache);
  remember(key, program);
}

void ProgramCache::save(const ProgramSource& source, const CompiledProgram& program,
                        const DiskCache& cache) const {
  if (!cache.enabled()) return;
  const std::string binary = context_.binary(program);
  if (!binary.empty()) cache.write(hash_of(source), binary);
}

CompiledProgram ProgramCache::recall(uint64_t key) {
  const std::lock_guard lock(mutex_);
  const auto found = programs_.find(key);
  return found != programs_.end() ? found->second : nullptr;
}

void ProgramCache::remember(uint64_t key, const CompiledProgram& program) {
  const std::lock_guard lock(mutex_);
  if (programs_.size() >= kMaxPrograms) {
    std::erase_if(programs_, [](const auto& entry) { return entry.second.use_count() == 1; });
  }
  programs_[key] = program;
}

}  // namespace skiff::gpu
