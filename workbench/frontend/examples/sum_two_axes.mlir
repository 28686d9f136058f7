// x.sum(axis=(0, 2))
func.func @main(%x: tensor<16x64x512xf32>) -> tensor<64xf32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %sum = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0, 2]
      : (tensor<16x64x512xf32>, tensor<f32>) -> tensor<64xf32>
  return %sum : tensor<64xf32>
}
