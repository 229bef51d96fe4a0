#include "core/kernels/quantized.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/quantized.cc"
#include "hwy/foreach_target.h"

#include "core/kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kgserve::HWY_NAMESPACE {
namespace {

// Writes a code in [-most, most] for each value. `codes` has room for a whole vector more.
Rounding Quantize(ConstRow x, float most, int8_t* codes) {
  Floats largest = Splat(0);
  ForEachVector(x.size(),
                [&](auto at) KG_SIMD { largest = hn::Max(largest, hn::Abs(at.Load(x.data()))); });
  const float scale = std::max(hn::GetLane(hn::MaxOfLanes(kFloats, largest)) / most, 1e-30F);

  // The sums are in units of `scale`, where no square that matters can overflow or underflow.
  Floats squares = Splat(0);
  Floats squared_errors = Splat(0);
  Floats errors = Splat(0);
  ForEachVector(x.size(), [&](auto at) KG_SIMD {
    const Floats exact = at.Load(x.data()) * Splat(1 / scale);
    const Ints code = hn::NearestInt(exact);
    const Floats error = hn::Abs(exact - hn::ConvertTo(kFloats, code));
    squares = hn::MulAdd(exact, exact, squares);
    squared_errors = hn::MulAdd(error, error, squared_errors);
    errors = errors + error;
    const hn::Rebind<int8_t, decltype(kInts)> bytes;
    hn::StoreU(hn::DemoteTo(bytes, code), bytes, codes + at.offset);
  });

  // `exact` is itself rounded, as is a decoded value: together by less than 2^-13 of a step.
  const auto size = static_cast<float>(x.size());
  const float unit = scale * (1 + RoundingSlack(static_cast<int>(x.size())));
  const float fuzz = std::sqrt(size) * 0x1p-13F;
  return {.scale = scale,
          .norm = unit * (std::sqrt(Total(squares)) + fuzz),
          .error = unit * (std::sqrt(Total(squared_errors)) + fuzz),
          .l1_error = unit * (Total(errors) + size * 0x1p-13F),
          .squared_norm = Total(squares) * scale * scale};
}

}  // namespace
}  // namespace kgserve::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kgserve {
namespace {

HWY_EXPORT(Quantize);

constexpr int kSpareCodes = 64;

float Steepness(Metric metric, ConstRow query) {
  constexpr float kAbovePi = 3.15F;
  switch (metric) {
    case Metric::kTorusL1:
      return 2;
    case Metric::kTorusL2:
      return 4;
    case Metric::kTorusChord:
      return kAbovePi;
    case Metric::kSine: {
      const auto [least, most] = std::ranges::minmax(query.last(query.size() / 2));
      return kAbovePi * std::max(-least, most);
    }
    default:
      return 1;
  }
}

// Spreads one plane's codes over a row's column of quads.
void StoreQuads(std::span<const int8_t> codes, uint32_t* quads) {
  for (size_t i = 0; i < codes.size(); i += 4, quads += kPanelRows) {
    uint32_t quad = 0;
    if (i + 4 <= codes.size()) {
      std::memcpy(&quad, &codes[i], 4);
    } else {
      std::memcpy(&quad, &codes[i], codes.size() - i);
    }
    *quads = quad ^ 0x80808080;  // Adds 128 to each.
  }
}

}  // namespace

Rounding QuantizeRow(ConstRow row, int planes, uint32_t* quads) {
  thread_local std::vector<int8_t> codes;
  codes.resize(row.size() + kSpareCodes);
  const Rounding rounding = HWY_DYNAMIC_DISPATCH(Quantize)(row, 127, codes.data());
  const size_t length = row.size() / planes;
  for (int plane = 0; plane < planes; ++plane, quads += DivideRoundingUp(length, 4) * kPanelRows)
    StoreQuads(std::span(codes).subspan(plane * length, length), quads);
  return rounding;
}

float QuantizeToNibbles(ConstRow row, uint32_t* words) {
  thread_local std::vector<int8_t> codes;
  codes.assign(row.size() + kSpareCodes, 0);
  const float scale = HWY_DYNAMIC_DISPATCH(Quantize)(row, 7, codes.data()).scale;
  for (size_t i = 0; i < row.size(); i += 8, words += kPanelRows) {
    std::array<uint32_t, 2> quads;
    std::memcpy(quads.data(), &codes[i], 8);
    *words = ((quads[0] & 0x0f0f0f0f) | (quads[1] & 0x0f0f0f0f) << 4) ^ 0x88888888;
  }
  return scale;
}

QuantizedTable::QuantizedTable(Metric metric, ConstMatrixView rows, ThreadPool& pool)
    : metric(metric),
      rows(rows),
      planes(metric == Metric::kModuli ? 2 : 1),
      plane_length(rows.cols / planes),
      quads_per_plane(DivideRoundingUp(plane_length, 4)),
      codes(DivideRoundingUp(rows.rows, kPanelRows),
            BracketOf(metric) == Bracket::kExact ? 0 : planes * quads_per_plane * kPanelRows),
      scale(static_cast<size_t>(panels()) * kPanelRows, 0.0F),
      error(scale),
      norm(scale),
      squared_norm(scale) {
  if (BracketOf(metric) == Bracket::kExact) return;
  std::ranges::fill(codes[panels() - 1], 0);
  pool.ParallelRanges(rows.rows, 16 * kPanelRows, [&](int first, int count) {
    for (int row = first; row < first + count; ++row) {
      const Rounding rounding =
          QuantizeRow(rows[row], planes, &codes[row / kPanelRows][row % kPanelRows]);
      scale[row] = rounding.scale;
      norm[row] = rounding.norm + rounding.error;
      squared_norm[row] = rounding.squared_norm;
      error[row] = BracketOf(metric) == Bracket::kByTerms
                       ? rounding.l1_error
                       : rounding.error + RoundingSlack(rows.cols) * norm[row];
    }
  });
}

QuantizedQuery::QuantizedQuery(Metric metric, ConstRow query)
    : values(query), codes(query.size() + kSpareCodes), steepness(Steepness(metric, query)) {
  rounding = HWY_DYNAMIC_DISPATCH(Quantize)(query, 127, codes.data());
  codes.resize(DivideRoundingUp(query.size(), 8) * 8);
  wide_codes.resize(codes.size());
  for (size_t i = 0; i < codes.size(); i += 4) {
    // NOLINTBEGIN(bugprone-signed-char-misuse): these are numbers.
    wide_codes[i] = codes[i];
    wide_codes[i + 1] = codes[i + 2];
    wide_codes[i + 2] = codes[i + 1];
    wide_codes[i + 3] = codes[i + 3];
    // NOLINTEND(bugprone-signed-char-misuse)
  }
  for (const int8_t code : codes) code_sum += code;
}

}  // namespace kgserve
#endif  // HWY_ONCE
