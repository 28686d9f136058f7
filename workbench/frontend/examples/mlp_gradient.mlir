// A two-layer perceptron's mean squared error, and its gradient for %w1, %b1, %w2 and %b2.
func.func @main(%x: tensor<64x32xf32>, %target: tensor<64x16xf32>, %w1: tensor<32x128xf32>, %b1: tensor<128xf32>, %w2: tensor<128x16xf32>, %b2: tensor<16xf32>) -> (tensor<f32>, tensor<32x128xf32>, tensor<128xf32>, tensor<128x16xf32>, tensor<16xf32>) {
  %cst = stablehlo.constant dense<1.953125e-03> : tensor<64x16xf32>
  %cst_0 = stablehlo.constant dense<1.024000e+03> : tensor<f32>
  %cst_1 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %cst_2 = stablehlo.constant dense<0.000000e+00> : tensor<64x128xf32>
  %0 = stablehlo.dot_general %x, %w1, contracting_dims = [1] x [0] : (tensor<64x32xf32>, tensor<32x128xf32>) -> tensor<64x128xf32>
  %1 = stablehlo.broadcast_in_dim %b1, dims = [1] : (tensor<128xf32>) -> tensor<64x128xf32>
  %before = stablehlo.add %0, %1 : tensor<64x128xf32>
  %hidden = stablehlo.maximum %before, %cst_2 : tensor<64x128xf32>
  %2 = stablehlo.dot_general %hidden, %w2, contracting_dims = [1] x [0] : (tensor<64x128xf32>, tensor<128x16xf32>) -> tensor<64x16xf32>
  %3 = stablehlo.broadcast_in_dim %b2, dims = [1] : (tensor<16xf32>) -> tensor<64x16xf32>
  %4 = stablehlo.add %2, %3 : tensor<64x16xf32>
  %error = stablehlo.subtract %4, %target : tensor<64x16xf32>
  %5 = stablehlo.multiply %error, %error : tensor<64x16xf32>
  %6 = stablehlo.reduce(%5 init: %cst_1) applies stablehlo.add across dimensions = [0, 1] : (tensor<64x16xf32>, tensor<f32>) -> tensor<f32>
  %loss = stablehlo.divide %6, %cst_0 : tensor<f32>
  %d_output = stablehlo.multiply %error, %cst : tensor<64x16xf32>
  %7 = stablehlo.compare GT, %before, %cst_2 : (tensor<64x128xf32>, tensor<64x128xf32>) -> tensor<64x128xi1>
  %8 = stablehlo.transpose %w2, dims = [1, 0] : (tensor<128x16xf32>) -> tensor<16x128xf32>
  %9 = stablehlo.dot_general %d_output, %8, contracting_dims = [1] x [0] : (tensor<64x16xf32>, tensor<16x128xf32>) -> tensor<64x128xf32>
  %d_before = stablehlo.select %7, %9, %cst_2 : tensor<64x128xi1>, tensor<64x128xf32>
  %10 = stablehlo.transpose %x, dims = [1, 0] : (tensor<64x32xf32>) -> tensor<32x64xf32>
  %11 = stablehlo.dot_general %10, %d_before, contracting_dims = [1] x [0] : (tensor<32x64xf32>, tensor<64x128xf32>) -> tensor<32x128xf32>
  %12 = stablehlo.reduce(%d_before init: %cst_1) applies stablehlo.add across dimensions = [0] : (tensor<64x128xf32>, tensor<f32>) -> tensor<128xf32>
  %13 = stablehlo.transpose %hidden, dims = [1, 0] : (tensor<64x128xf32>) -> tensor<128x64xf32>
  %14 = stablehlo.dot_general %13, %d_output, contracting_dims = [1] x [0] : (tensor<128x64xf32>, tensor<64x16xf32>) -> tensor<128x16xf32>
  %15 = stablehlo.reduce(%d_output init: %cst_1) applies stablehlo.add across dimensions = [0] : (tensor<64x16xf32>, tensor<f32>) -> tensor<16xf32>
  return %loss, %11, %12, %14, %15 : tensor<f32>, tensor<32x128xf32>, tensor<128xf32>, tensor<128x16xf32>, tensor<16xf32>
}
