#include "trainer/sketch_maps.h"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>

#include "core/kernels/product.h"
#include "core/kernels/rows.h"

namespace kgserve {
namespace {

using RowMajor = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

auto AsEigen(Matrix& matrix) {
  return RowMajor::Map(matrix.values().data(), matrix.rows(), matrix.cols());
}

// The mean of x xᵀ, with a ridge for the directions that the sample missed.
Eigen::MatrixXd SecondMoment(const Matrix& sample) {
  Matrix sum(sample.cols(), sample.cols());
  Multiply(sample.view(), sample.view(), Transpose::kFirst, sum.view());
  Eigen::MatrixXd moment = AsEigen(sum).cast<double>() / sample.rows();
  moment.diagonal().array() += 1e-4 * moment.diagonal().mean() + 1e-20;
  return moment;
}

}  // namespace

SketchMaps::SketchMaps(Matrix queries, Matrix entities, ThreadPool& pool) {
  const int width = entities.cols();
  for (int i = 0; i < queries.rows(); ++i) ToUnitLength(Norm::kExactly, queries[i]);
  const Eigen::RowVectorXf mean = AsEigen(entities).colwise().mean();
  AsEigen(entities).rowwise() -= mean;
  std::array<Eigen::MatrixXd, 2> moments;
  pool.ParallelFor(2, [&](int i) { moments[i] = SecondMoment(i == 0 ? queries : entities); });

  // With L Lᵀ the queries' moment, L⁻¹q is white, and q·e = L⁻¹q · Lᵀe. What remains is to find the
  // principal components of Lᵀe.
  const Eigen::LLT<Eigen::MatrixXd> cholesky(moments[0]);
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> components(cholesky.matrixU() * moments[1] *
                                                                  cholesky.matrixL());
  const Eigen::MatrixXd axes = components.eigenvectors().rowwise().reverse();
  const Eigen::ArrayXd variances = components.eigenvalues().reverse();
  // Queries and entities take equal shares of each component's size, which suits small codes best.
  const Eigen::ArrayXd weights = variances.max(1e-14 * variances[0]).sqrt();

  AsEigen(entity_map_.Resize(width, width)) =
      (cholesky.matrixL() * axes * weights.rsqrt().matrix().asDiagonal()).transpose().cast<float>();
  AsEigen(query_map_.Resize(width, width)) =
      (cholesky.matrixU().solve(axes) * weights.sqrt().matrix().asDiagonal())
          .transpose()
          .cast<float>();
  for (int i = 0; i < width; ++i) {
    center_.push_back(AsEigen(entity_map_).row(i).dot(mean));
  }
}

void SketchMaps::Install(int width, Index& index) const {
  const auto take = [&](const Matrix& from, Matrix& into) {
    const Row values = into.Resize(width, from.cols()).values();
    Convert(from.values().first(values.size()), values);
  };
  take(entity_map_, index.entity_map);
  take(query_map_, index.query_map);
  Convert(ConstRow(center_).first(width), index.center.Resize(1, width)[0]);
}

}  // namespace kgserve
