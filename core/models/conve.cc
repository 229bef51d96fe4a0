// ConvE (Dettmers et al., 2018). The head and the relation are folded into one image, which goes
// through batch norm, 3 × 3 filters, batch norm, ReLU, a linear layer, batch norm and ReLU. The
// score is the dot product of that with the tail, plus the tail's bias.
//
// An entity row ends with its bias, and a query with a 1. Feature maps are stored by position, then
// channel. The convolution and the linear layer have no biases, which batch norm would cancel.

#include <cmath>
#include <memory>

#include "core/kernels/rows.h"
#include "core/models/layers.h"
#include "core/models/model.h"

namespace kgserve {
namespace {

constexpr int kChannels = 32;
constexpr int kKernel = 3;
constexpr int kTaps = kKernel * kKernel;

struct Image {
  int height;
  int width;

  // Where the kernel fits.
  int positions() const { return (height - kKernel + 1) * (width - kKernel + 1); }

  // Calls visit(index in the patches, index in the image) for each tap at each position.
  template <typename Visit>
  void ForEachTap(const Visit& visit) const {
    int tap = 0;
    for (int y = 0; y + kKernel <= height; ++y) {
      for (int x = 0; x + kKernel <= width; ++x) {
        for (int i = 0; i < kTaps; ++i) visit(tap++, (y + i / kKernel) * width + x + i % kKernel);
      }
    }
  }
};

enum Slot { kImageNorm, kMapNorm, kOutputNorm, kImages, kPatches, kMaps, kMapGradient, kOutputs };

// The dense weights, in order.
struct Layers {
  Layers(int dim, Image image)
      : filters(kTaps, kChannels, false, size),
        linear(image.positions() * kChannels, dim, false, size),
        image_norm(1, kImageNorm, size),
        map_norm(kChannels, kMapNorm, size),
        output_norm(dim, kOutputNorm, size) {}

  Allotment size;
  Linear filters;
  Linear linear;
  BatchNorm image_norm;
  BatchNorm map_norm;
  BatchNorm output_norm;
};

class ConvE : public Model {
 public:
  ConvE(const ModelSpec& spec, Image image, const Layers& layers)
      : Model({.entity_width = spec.dim + 1,
               .relation_width = spec.dim,
               .query_width = spec.dim + 1,
               .entity_extras = 1,
               .dense_size = layers.size.dense,
               .statistics_size = layers.size.statistics}),
        dim_(spec.dim),
        image_(image),
        layers_(layers),
        image_dropout_{spec.input_dropout, 0},
        map_dropout_{spec.hidden_dropout, 1},
        output_dropout_{spec.output_dropout, 2} {}

  void InitEntity(Row entity, Rng& /*rng*/) const override { entity.back() = 0; }

  void InitDense(Row dense, Row statistics, Rng& rng) const override {
    layers_.filters.Init(dense, rng);
    layers_.linear.Init(dense, rng);
    for (const BatchNorm& norm : {layers_.image_norm, layers_.map_norm, layers_.output_norm})
      norm.Init(dense, statistics);
  }

  void Encode(Pass& pass, MatrixView queries) const override {
    const int rows = queries.rows;
    const MatrixView images = pass.tape[kImages].Resize(rows, 2 * dim_).view();
    Concatenate(pass, dim_, images);
    layers_.image_norm.Forward(pass, images, images);
    image_dropout_.Apply(pass, images);

    // The convolution is a linear layer on every patch.
    Matrix& patches = pass.tape[kPatches].Resize(rows, image_.positions() * kTaps);
    for (int i = 0; i < rows; ++i) {
      image_.ForEachTap([patch = patches[i], image = images[i]](int tap, int pixel) {
        patch[tap] = image[pixel];
      });
    }
    Matrix& maps = pass.tape[kMaps].Resize(rows, image_.positions() * kChannels);
    layers_.filters.Forward(pass, ByPosition(patches), ByPosition(maps));
    layers_.map_norm.Forward(pass, maps.view(), maps.view());
    Relu(maps.view());
    map_dropout_.ApplyToChannels(pass, kChannels, maps.view());

    const MatrixView outputs = pass.tape[kOutputs].Resize(rows, dim_).view();
    layers_.linear.Forward(pass, maps.view(), outputs);
    output_dropout_.Apply(pass, outputs);
    layers_.output_norm.Forward(pass, outputs, outputs);
    Relu(outputs);
    for (int i = 0; i < rows; ++i) {
      Convert(outputs[i], queries[i]);
      queries[i].back() = 1;
    }
  }

  void Backward(Pass& pass, MatrixView d_queries, const Gradients& d) const override {
    const MatrixView d_outputs = d_queries.Cols(0, dim_);
    ReluBackward(pass.tape[kOutputs].view(), d_outputs);
    layers_.output_norm.Backward(pass, d_outputs, d.dense);
    output_dropout_.Apply(pass, d_outputs);

    const Matrix& maps = pass.tape[kMaps];
    Matrix& d_maps = pass.tape[kMapGradient].Resize(maps.rows(), maps.cols());
    layers_.linear.Backward(pass, maps.view(), d_outputs, d.dense, d_maps.view());
    map_dropout_.ApplyToChannels(pass, kChannels, d_maps.view());
    ReluBackward(maps.view(), d_maps.view());
    layers_.map_norm.Backward(pass, d_maps.view(), d.dense);

    // The patches and the images make way for their gradients.
    Matrix& patches = pass.tape[kPatches];
    layers_.filters.Backward(pass, ByPosition(patches), ByPosition(d_maps), d.dense,
                             ByPosition(patches));
    const MatrixView d_images = pass.tape[kImages].Zero().view();
    for (int i = 0; i < d_images.rows; ++i) {
      image_.ForEachTap([patch = patches[i], image = d_images[i]](int tap, int pixel) {
        image[pixel] += patch[tap];
      });
    }
    image_dropout_.Apply(pass, d_images);
    layers_.image_norm.Backward(pass, d_images, d.dense);
    ConcatenateBackward(pass, dim_, d_images, d.anchors);
  }

 private:
  MatrixView ByPosition(Matrix& by_example) const {
    return Reshape(by_example.values(), by_example.rows() * image_.positions());
  }

  int dim_;
  Image image_;
  Layers layers_;
  DropoutLayer image_dropout_;
  DropoutLayer map_dropout_;
  DropoutLayer output_dropout_;
};

}  // namespace

ModelOr MakeConvE(const ModelSpec& spec) {
  // As near as `dim` allows to the paper's shape: each vector twice as high as it is wide.
  int width = std::max(kKernel, static_cast<int>(std::sqrt(spec.dim / 2.0)));
  while (width < spec.dim && spec.dim % width != 0) ++width;
  const Image image = {2 * spec.dim / width, width};
  if (image.height < kKernel) {
    return absl::InvalidArgumentError(
        "conve needs a dim that folds into an image, such as 128 or 200");
  }
  return std::make_unique<ConvE>(spec, image, Layers(spec.dim, image));
}

}  // namespace kgserve
