#include "gpu/execution/program_cache.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <thread>

#include "base/error.h"
#include "base/hash.h"

namespace skiff::gpu {
namespace {

/// Past this many programs in memory, those that no plan uses are dropped.
constexpr size_t kMaxPrograms = 512;
constexpr size_t kMaxBuildThreads = 16;

/// Where on the disk a source's program is.
struct BundleLink {
  uint64_t key;
  uint64_t index;
};

uint64_t link_key(const ProgramSource& source) { return ~hash_of(source); }

BundleLink find_link(const ProgramSource& source, const DiskCache& cache) {
  BundleLink link{hash_of(source), 0};
  const std::optional<std::string> saved = cache.read(link_key(source));
  if (saved && saved->size() == sizeof(link)) std::memcpy(&link, saved->data(), sizeof(link));
  return link;
}

int flags_of(const ProgramSource& source) {
  return (source.exact_division ? 1 : 0) + (source.native_halves ? 2 : 0);
}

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
  uint64_t result = hash_bytes(as_bytes(source.prelude), flags_of(source));
  for (const std::string_view name : source.files) result = hash_bytes(as_bytes(name), result);
  return result;
}

ProgramCache::ProgramCache(const DeviceContext& context, bool builds_in_parallel)
    : context_(context),
      threads_(std::min<size_t>(std::thread::hardware_concurrency(),
                                builds_in_parallel ? kMaxBuildThreads : 1)) {}

std::vector<CompiledProgram> ProgramCache::get(std::span<const ProgramSource* const> sources,
                                               const DiskCache& cache,
                                               const BuildSettings& settings) {
  const uint64_t identity = cache.identity();
  std::vector<uint64_t> keys;
  std::map<uint64_t, CompiledProgram> found;
  std::vector<Wanted> missing;
  for (const ProgramSource* source : sources) {
    keys.push_back(hash_of(*source) ^ identity);
    const auto [entry, is_new] = found.emplace(keys.back(), recall(keys.back()));
    if (is_new && !entry->second) missing.push_back({source, &entry->second});
  }
  load(missing, cache);

  std::vector<std::vector<Wanted>> bundles;
  for (const Wanted& wanted : missing) {
    if (*wanted.program) continue;
    auto roomy = std::find_if(bundles.begin(), bundles.end(), [&](const auto& bundle) {
      return bundle.size() < settings.bundle_size &&
             flags_of(*bundle[0].source) == flags_of(*wanted.source);
    });
    if (roomy == bundles.end()) roomy = bundles.emplace(roomy);
    roomy->push_back(wanted);
  }
  in_parallel(bundles.size(), threads_, [&](size_t i) {
    require(settings.cancelled == nullptr || !*settings.cancelled, "the run was cancelled");
    build(bundles[i], cache);
  });
  if (!bundles.empty()) cache.prune();

  std::vector<CompiledProgram> result;
  result.reserve(keys.size());
  for (const uint64_t key : keys) result.push_back(found[key]);
  return result;
}

void ProgramCache::load(std::span<const Wanted> missing, const DiskCache& cache) {
  std::vector<BundleLink> links;
  std::vector<uint64_t> keys;
  for (const Wanted& wanted : missing) {
    links.push_back(find_link(*wanted.source, cache));
    if (std::find(keys.begin(), keys.end(), links.back().key) == keys.end())
      keys.push_back(links.back().key);
  }
  in_parallel(cache.enabled() ? keys.size() : 0, threads_, [&](size_t bundle) {
    const std::optional<std::string> binary = cache.read(keys[bundle]);
    CompiledProgram program;
    for (size_t i = 0; binary && i < missing.size(); ++i) {
      if (links[i].key != keys[bundle]) continue;
      if (!program) program = context_.load(*binary, *missing[i].source);
      if (!program) return;
      deliver(missing[i], program, static_cast<size_t>(links[i].index), cache);
    }
  });
}

void ProgramCache::build(std::span<const Wanted> bundle, const DiskCache& cache) {
  std::vector<const ProgramSource*> sources;
  uint64_t key = 0;
  for (const Wanted& wanted : bundle) {
    sources.push_back(wanted.source);
    key = key * 31 + hash_of(*wanted.source);
  }
  CompiledProgram program;
  try {
    program = context_.compile(sources);
  } catch (const Error&) {
    if (bundle.size() == 1) throw;
    // Alone they may well compile, and if not, the message names the right one.
    for (size_t index = 0; index < bundle.size(); ++index) build(bundle.subspan(index, 1), cache);
    return;
  }
  save(key, program, cache);
  for (size_t index = 0; index < bundle.size(); ++index) {
    const ProgramSource& source = *sources[index];
    const BundleLink link{key, index};
    // An earlier link may lead to a bundle that is gone.
    if (find_link(source, cache).key != key)
      cache.write(link_key(source), as_text(std::as_bytes(std::span(&link, 1))));
    deliver(bundle[index], program, index, cache);
  }
}

void ProgramCache::deliver(const Wanted& wanted, const CompiledProgram& bundle, size_t index,
                           const DiskCache& cache) {
  *wanted.program = context_.member(bundle, index);
  remember(hash_of(*wanted.source) ^ cache.identity(), *wanted.program);
}

void ProgramCache::keep(const ProgramSource& source, const CompiledProgram& program,
                        const DiskCache& cache) {
  const uint64_t key = hash_of(source) ^ cache.identity();
  if (recall(key)) return;
  save(hash_of(source), program, cache);
  remember(key, program);
}

void ProgramCache::save(uint64_t key, const CompiledProgram& program,
                        const DiskCache& cache) const {
  if (!cache.enabled()) return;
  const std::string binary = context_.binary(program);
  if (!binary.empty()) cache.write(key, binary);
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
