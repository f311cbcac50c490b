#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

namespace berth::jobdb {

// Names an item of a Slab in half the bytes of a pointer.
using Ref = std::uint32_t;
constexpr Ref no_ref = 0;

// Items at stable addresses, without an allocation each. A freed reference is used again.
template <typename Item>
class Slab {
 public:
  [[nodiscard]] Ref allocate() {
    if (!unused_.empty()) {
      const Ref ref = unused_.back();
      unused_.pop_back();
      return ref;
    }
    if (++last_ / chunk_size == chunks_.size()) chunks_.push_back(std::make_unique<Chunk>());
    return last_;
  }

  void free(Ref ref) {
    (*this)[ref] = Item();
    unused_.push_back(ref);
  }

  [[nodiscard]] Item& operator[](Ref ref) { return (*chunks_[ref / chunk_size])[ref % chunk_size]; }
  [[nodiscard]] const Item& operator[](Ref ref) const {
    return (*chunks_[ref / chunk_size])[ref % chunk_size];
  }
  [[nodiscard]] std::size_t size() const { return last_ - unused_.size(); }

 private:
  static constexpr Ref chunk_size = 256;
  using Chunk = std::array<Item, chunk_size>;

  std::vector<std::unique_ptr<Chunk>> chunks_;
  std::vector<Ref> unused_;
  Ref last_ = no_ref;
};

}  // namespace berth::jobdb
