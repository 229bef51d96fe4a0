#include "core/kernels/product.h"

#include <omp.h>

#include <dnnl.hpp>

namespace kgserve {
namespace {

using Type = dnnl::memory::data_type;

// oneDNN sizes its team by the calling thread's OpenMP setting.
void KeepToThisThread() { omp_set_num_threads(1); }

void Gemm(ConstMatrixView a, ConstMatrixView b, Transpose transpose, float keep, MatrixView out) {
  KeepToThisThread();
  const bool first = transpose == Transpose::kFirst;
  dnnl::error::wrap_c_api(dnnl_sgemm(first ? 'T' : 'N', transpose == Transpose::kSecond ? 'T' : 'N',
                                     out.rows, out.cols, first ? a.rows : a.cols, 1, a.data,
                                     a.stride, b.data, b.stride, keep, out.data, out.stride),
                          "matrix product failed");
}

template <typename T>
dnnl::memory Wrap(View<T> view, Type type, bool transposed, const dnnl::engine& engine) {
  using Dims = dnnl::memory::dims;
  const dnnl::memory::desc layout(
      transposed ? Dims{view.cols, view.rows} : Dims{view.rows, view.cols}, type,
      transposed ? Dims{1, view.stride} : Dims{view.stride, 1});
  return {layout, engine, const_cast<std::remove_const_t<T>*>(view.data)};
}

}  // namespace

bool HasFastBFloat16() {
  // An instruction set's value includes the bits of those that it extends.
  const auto wanted = static_cast<unsigned>(dnnl::cpu_isa::avx512_core_bf16);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & wanted) == wanted;
}

void Multiply(ConstMatrixView a, ConstMatrixView b, Transpose transpose, MatrixView out) {
  Gemm(a, b, transpose, 0, out);
}

void MultiplyAdd(ConstMatrixView a, ConstMatrixView b, Transpose transpose, MatrixView out) {
  Gemm(a, b, transpose, 1, out);
}

void Multiply(View<const BFloat16> a, View<const BFloat16> b, Transpose transpose, MatrixView out) {
  KeepToThisThread();
  static const dnnl::engine kEngine(dnnl::engine::kind::cpu, 0);
  const dnnl::memory left = Wrap(a, Type::bf16, transpose == Transpose::kFirst, kEngine);
  const dnnl::memory right = Wrap(b, Type::bf16, transpose == Transpose::kSecond, kEngine);
  const dnnl::memory result = Wrap(out, Type::f32, false, kEngine);

  // oneDNN caches the compiled kernel by shape and shares it among threads, so each thread brings
  // its own scratch memory.
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
#if DNNL_VERSION_MAJOR >= 3
  const dnnl::matmul::primitive_desc plan(kEngine, left.get_desc(), right.get_desc(),
                                          result.get_desc(), attributes);
#else
  const dnnl::matmul::primitive_desc plan({left.get_desc(), right.get_desc(), result.get_desc()},
                                          attributes, kEngine);
#endif
  thread_local Buffer<std::byte> scratch;
  scratch.resize(std::max(scratch.size(), plan.scratchpad_desc().get_size()));

  dnnl::stream stream(kEngine);
  dnnl::matmul(plan).execute(
      stream, {{DNNL_ARG_SRC, left},
               {DNNL_ARG_WEIGHTS, right},
               {DNNL_ARG_DST, result},
               {DNNL_ARG_SCRATCHPAD, {plan.scratchpad_desc(), kEngine, scratch.data()}}});
  stream.wait();
}

}  // namespace kgserve
