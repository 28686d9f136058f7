// A small image classifier, with channels first as in PyTorch: a 3 x 3 convolution, a depthwise
// one with stride 2, a 1 x 1 one, the maximum over all positions, and a dense layer.
func.func @main(%images: tensor<2x3x16x16xf32>, %filters: tensor<16x3x3x3xf32>,
                %depthwise: tensor<16x1x3x3xf32>, %mixer: tensor<32x16x1x1xf32>,
                %classes: tensor<32x10xf32>) -> tensor<2x10xf32> {
  %edges = stablehlo.convolution(%images, %filters)
      dim_numbers = [b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1], window = {pad = [[1, 1], [1, 1]]}
      {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
      : (tensor<2x3x16x16xf32>, tensor<16x3x3x3xf32>) -> tensor<2x16x16x16xf32>
  %zeros = stablehlo.constant dense<0.0> : tensor<2x16x16x16xf32>
  %features = stablehlo.maximum %edges, %zeros : tensor<2x16x16x16xf32>

  %smaller = stablehlo.convolution(%features, %depthwise)
      dim_numbers = [b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1],
      window = {stride = [2, 2], pad = [[1, 1], [1, 1]]}
      {batch_group_count = 1 : i64, feature_group_count = 16 : i64}
      : (tensor<2x16x16x16xf32>, tensor<16x1x3x3xf32>) -> tensor<2x16x8x8xf32>
  %wider = stablehlo.convolution(%smaller, %mixer)
      dim_numbers = [b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1], window = {}
      {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
      : (tensor<2x16x8x8xf32>, tensor<32x16x1x1xf32>) -> tensor<2x32x8x8xf32>
  %more_zeros = stablehlo.constant dense<0.0> : tensor<2x32x8x8xf32>
  %mixed = stablehlo.maximum %wider, %more_zeros : tensor<2x32x8x8xf32>

  %lowest = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %pooled = stablehlo.reduce(%mixed init: %lowest) applies stablehlo.maximum across dimensions = [2, 3]
      : (tensor<2x32x8x8xf32>, tensor<f32>) -> tensor<2x32xf32>
  %scores = stablehlo.dot_general %pooled, %classes, contracting_dims = [1] x [0]
      : (tensor<2x32xf32>, tensor<32x10xf32>) -> tensor<2x10xf32>
  return %scores : tensor<2x10xf32>
}
