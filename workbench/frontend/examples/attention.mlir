// Scaled dot-product attention, for 2 sequences of 64 tokens with 4 heads of 32 features.
func.func @main(%queries: tensor<2x4x64x32xf32>, %keys: tensor<2x4x64x32xf32>, %values: tensor<2x4x64x32xf32>) -> tensor<2x4x64x32xf32> {
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %cst_0 = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %cst_1 = stablehlo.constant dense<5.656854e+00> : tensor<2x4x64x64xf32>
  %0 = stablehlo.dot_general %queries, %keys, batching_dims = [0, 1] x [0, 1], contracting_dims = [3] x [3] : (tensor<2x4x64x32xf32>, tensor<2x4x64x32xf32>) -> tensor<2x4x64x64xf32>
  %scores = stablehlo.divide %0, %cst_1 : tensor<2x4x64x64xf32>
  %1 = stablehlo.reduce(%scores init: %cst_0) applies stablehlo.maximum across dimensions = [3] : (tensor<2x4x64x64xf32>, tensor<f32>) -> tensor<2x4x64xf32>
  %largest = stablehlo.reshape %1 : (tensor<2x4x64xf32>) -> tensor<2x4x64x1xf32>
  %2 = stablehlo.broadcast_in_dim %largest, dims = [0, 1, 2, 3] : (tensor<2x4x64x1xf32>) -> tensor<2x4x64x64xf32>
  %3 = stablehlo.subtract %scores, %2 : tensor<2x4x64x64xf32>
  %powers = stablehlo.exponential %3 : tensor<2x4x64x64xf32>
  %4 = stablehlo.reduce(%powers init: %cst) applies stablehlo.add across dimensions = [3] : (tensor<2x4x64x64xf32>, tensor<f32>) -> tensor<2x4x64xf32>
  %total = stablehlo.reshape %4 : (tensor<2x4x64xf32>) -> tensor<2x4x64x1xf32>
  %5 = stablehlo.broadcast_in_dim %total, dims = [0, 1, 2, 3] : (tensor<2x4x64x1xf32>) -> tensor<2x4x64x64xf32>
  %weights = stablehlo.divide %powers, %5 : tensor<2x4x64x64xf32>
  %6 = stablehlo.dot_general %weights, %values, batching_dims = [0, 1] x [0, 1], contracting_dims = [3] x [2] : (tensor<2x4x64x64xf32>, tensor<2x4x64x32xf32>) -> tensor<2x4x64x32xf32>
  return %6 : tensor<2x4x64x32xf32>
}
