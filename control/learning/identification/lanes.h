// Arithmetic on eight numbers side by side, in loops that the compiler turns into vector
// instructions.
#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <vector>

namespace flyball {

inline constexpr std::ptrdiff_t kLanes = 8;

// The next multiple of kLanes.
constexpr int Padded(int count) { return (count + kLanes - 1) / kLanes * kLanes; }

// Zeros that start on a cache line.
class LaneBuffer {
 public:
  explicit LaneBuffer(std::size_t size) : storage_(size + kLanes) {
    void* start = storage_.data();
    std::size_t space = storage_.size() * sizeof(double);
    data_ = static_cast<double*>(std::align(kLanes * sizeof(double), 0, start, space));
  }
  LaneBuffer(LaneBuffer&&) = default;
  LaneBuffer& operator=(LaneBuffer&&) = default;

  double* data() const { return data_; }

 private:
  std::vector<double> storage_;
  double* data_;
};

inline void CopyLanes(const double* from, double* to) {
  std::memcpy(to, from, kLanes * sizeof(double));
}

// Term t of sum i is scalars[i·scalar_gap + t·scalar_step] times the lanes at vectors +
// t·vector_step.
struct Terms {
  int count;
  const double* scalars;
  std::ptrdiff_t scalar_step;
  const double* vectors;
  std::ptrdiff_t vector_step;
  std::ptrdiff_t scalar_gap = 1;
};

// Writes kSums sums of lanes, `gap` apart. With kAdd they are added to what is there.
template <int kSums, bool kAdd = false>
inline void SumLanes(double* out, std::ptrdiff_t gap, Terms terms) {
  double sums[kSums][kLanes];
#pragma GCC unroll 4
  for (int i = 0; i < kSums; ++i) {
    for (int l = 0; l < kLanes; ++l) sums[i][l] = kAdd ? out[i * gap + l] : 0;
  }
  for (int t = 0; t < terms.count; ++t) {
    const double* scalars = terms.scalars + t * terms.scalar_step;
    const double* vector = terms.vectors + t * terms.vector_step;
#pragma GCC unroll 4
    for (int i = 0; i < kSums; ++i) {
      for (int l = 0; l < kLanes; ++l) sums[i][l] += scalars[i * terms.scalar_gap] * vector[l];
    }
  }
#pragma GCC unroll 4
  for (int i = 0; i < kSums; ++i) {
    for (int l = 0; l < kLanes; ++l) out[i * gap + l] = sums[i][l];
  }
}

// The same for any number of sums.
template <bool kAdd = false>
inline void SumManyLanes(int sums, double* out, std::ptrdiff_t gap, Terms terms) {
  for (; sums > 4; sums -= 4, out += 4 * gap, terms.scalars += 4 * terms.scalar_gap) {
    SumLanes<4, kAdd>(out, gap, terms);
  }
  if (sums == 4) SumLanes<4, kAdd>(out, gap, terms);
  if (sums == 3) SumLanes<3, kAdd>(out, gap, terms);
  if (sums == 2) SumLanes<2, kAdd>(out, gap, terms);
  if (sums == 1) SumLanes<1, kAdd>(out, gap, terms);
}

}  // namespace flyball
